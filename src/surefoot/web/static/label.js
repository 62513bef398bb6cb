import { takeActions } from "./actions.js";

const KEYS = { p: "pass", y: "pass", f: "fail", n: "fail", u: "undo" };
takeActions(document.getElementById("desk"), KEYS, ({ action, trial }) => ({ action, trial: JSON.parse(trial) }), { withShift: true });
