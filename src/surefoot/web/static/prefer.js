import { takeActions } from "./actions.js";

const KEYS = { arrowleft: "left", arrowright: "right", t: "tie", u: "undo" };
document.getElementById("ranking").href = `/preferences${location.search}`;
takeActions(document.getElementById("booth"), KEYS, (data) => ({ ...data }), { withShift: false });
