// The frame around a tool. It keeps the clock, and passes what try-watch.js sees to the server, in order.
const IDLE_MS = 120_000; // the most that counts of a stretch with no click, key or scroll
const { tool, clock: before, wanted } = document.body.dataset;
const part = (id) => document.getElementById(id);
const frame = document.querySelector("iframe");
let worked = Number(before) * 1000;
let since = null; // null while the clock is stopped
let quiet = 0;
let acted = worked > 0;
let sending = Promise.resolve();

function tick() {
  const now = performance.now();
  const passed = since === null ? 0 : Math.min(now - since, IDLE_MS - quiet);
  worked += passed;
  quiet += passed;
  since = frame.hidden || document.hidden ? null : now;
}

function show(what) {
  for (const element of [frame, part("cover"), part("done")]) element.hidden = element !== what;
  part("pause").disabled = what !== frame;
  tick();
}

function post(path, body, then) {
  sending = sending
    .then(() => fetch(path, { method: "POST", body: JSON.stringify(body) }))
    .then((reply) => reply.json())
    .then(then)
    .catch(() => (part("problem").textContent = "Not saved: `surefoot try` has stopped."));
}

let lastAction = worked;
addEventListener("message", ({ origin, data }) => {
  if (origin !== tool) return;
  if (data.kind === "export") {
    // An export may arrive after a later action than the one that it followed.
    const at = acted && !data.untouched ? Math.max(lastAction - (Number(data.behind) || 0), 0) / 1000 : null;
    post("/export", { export: data.text, problem: data.problem, at }, ({ labelled, problem }) => {
      part("labelled").textContent = labelled;
      part("problem").textContent = problem ? `${problem} Nothing is recorded until it can.` : "";
      part("finish").classList.toggle("primary", labelled >= Number(wanted));
    });
    return;
  }
  tick();
  quiet = 0;
  if (data.kind === "action") [acted, lastAction] = [true, worked];
});

document.addEventListener("visibilitychange", tick);
frame.addEventListener("load", () => frame.src && frame.contentWindow.focus());
part("start").addEventListener("click", () => {
  frame.src ||= tool;
  part("start").textContent = "Go on";
  show(frame);
  frame.contentWindow.focus();
});
part("pause").addEventListener("click", () => show(part("cover")));
part("finish").addEventListener("click", () => {
  part("finish").disabled = true;
  // Long enough for the export that follows the last action.
  setTimeout(post, 700, "/finish", {}, () => show(part("done")));
});
