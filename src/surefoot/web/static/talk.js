import { bill, chat, composer, status } from "./chat.js";

const raised = composer.elements.raised;
const buttons = composer.querySelectorAll("[data-do]");

const act = chat({
  details: () => (raised?.value ? { raised: raised.value } : {}),
  onState(state) {
    const left = bill.querySelector("[data-left]")?.dataset.left;
    const last = left === "0";
    composer.hidden = state === "ended";
    document.getElementById("writing").hidden = last;
    if (raised) raised.hidden = last;
    for (const button of buttons) button.hidden = (button.dataset.do === "stop") !== (state === "working");
    status.textContent =
      state === "working" ? "Working…" : last ? "That was the last turn." : left ? `Turns left: ${left}` : "";
  },
});
for (const button of buttons) button.addEventListener("click", () => act({ do: button.dataset.do }));
