import { parsed, send } from "./send.js";

const KEYS = { arrowleft: "left", arrowright: "right", t: "tie", u: "undo" };
const booth = document.getElementById("booth");
let saving = false;

// A key that is held down, or pressed before the next pair is shown, is dropped: it would vote on a pair unseen.
async function press(button) {
  if (saving || !button || button.disabled) return;
  saving = true;
  try {
    const reply = await send(location.href, { ...button.dataset });
    booth.replaceChildren(...parsed(await reply.text()).childNodes);
    scrollTo(0, 0);
  } catch (error) {
    document.getElementById("problem").textContent = `Not saved: ${error.message}`;
  } finally {
    saving = false;
  }
}

document.getElementById("ranking").href = `/preferences${location.search}`;
booth.addEventListener("click", (event) => press(event.target.closest("[data-action]")));
addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
  event.preventDefault();
  press(booth.querySelector(`[data-action=${action}]`));
});
