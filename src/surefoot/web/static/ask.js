import { box, chat, parts, sender, status } from "./chat.js";

const stopper = document.getElementById("stop");
const act = chat({
  home: "/ask",
  onBegun() {
    document.getElementById("anew").hidden = false;
    document.getElementById("earlier")?.remove();
  },
  onState(state) {
    const asking = state === "asking";
    status.textContent = state === "working" ? "Working…" : asking ? "The analyst is waiting for your reply." : "";
    sender.textContent = asking ? "Reply" : "Ask";
    box.placeholder = asking ? "Your reply" : "Ask another question";
    stopper.hidden = state === "idle";
  },
});
stopper.addEventListener("click", () => act({ do: "stop" }));

parts.addEventListener("click", ({ target }) => {
  const what = target.dataset.do;
  if (!what) return;
  const holder = target.closest("[data-part]");
  const part = Number(holder.dataset.part);
  if (what === "correct") {
    holder.querySelector("form").hidden = false;
    holder.querySelector("input").focus();
  } else act(what === "right" ? { do: "mark", part, right: true } : { do: "note", part, keep: what === "keep" });
});
parts.addEventListener("submit", (event) => {
  event.preventDefault();
  const part = Number(event.target.closest("[data-part]").dataset.part);
  act({ do: "mark", part, right: false, answer: event.target.elements.answer.value });
});
