// Working a page as a screen reader's user would: controls are known by role and accessible name.
const PRESSED = "button, a[href], summary, input:is([type=button], [type=submit], [type=radio], [type=checkbox]), " +
  "[role=button], [role=radio], [role=option], [role=tab], [role=link], [role=checkbox], [role=menuitem], [tabindex='0']";
const TYPED = "textarea, input:is([type=text], [type=number], :not([type])), [contenteditable]:not([contenteditable=false])";
const CONTROLS = `${PRESSED}, ${TYPED}, select`;

function nameOf(control) {
  const by = (control.getAttribute("aria-labelledby") ?? "").split(/\s+/).map((id) => document.getElementById(id));
  const words = (node) => node.nodeType === Node.TEXT_NODE ? node.data
    : node.matches?.("select, textarea") ? "" : node.alt ?? [...node.childNodes].map(words).join(" ");
  const names = [
    by.filter(Boolean).map(words).join(" "), control.getAttribute("aria-label"),
    [...(control.labels ?? [])].map(words).join(" "), words(control),
    control.matches("[type=button], [type=submit]") && control.value, control.placeholder,
  ];
  const name = (names.find((text) => text && text.trim()) || "").replace(/\s+/g, " ").trim();
  return /[\p{L}\d]/u.test(name) ? name : `${name} ${control.title}`.trim();
}

// A radio button is often hidden behind its own label.
const isOffered = (control) => isShown(control) || [...(control.labels ?? [])].some(isShown);
const isEnabled = (control) => !control.matches(":disabled, [aria-disabled=true], [readonly]");
const controlsIn = (root) => [root, ...all(root, CONTROLS)].filter((one) => one.matches(CONTROLS) && isOffered(one));
const named = (controls, pattern, selector = PRESSED) =>
  controls.filter((control) => control.matches(selector) && pattern.test(nameOf(control)));

async function press(control) {
  control.focus({ preventScroll: true });
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup"]) {
    control.dispatchEvent(new PointerEvent(type, { bubbles: true }));
  }
  control.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  await settle();
}

async function enter(control, value) {
  control.focus({ preventScroll: true });
  if (control.isContentEditable) control.innerText = value;
  // The prototype's setter, since frameworks ignore a change made through the element's own.
  else Object.getOwnPropertyDescriptor(Object.getPrototypeOf(control), "value").set.call(control, value);
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
  control.blur();
  await settle();
}

// A way to choose what a pattern names: an option in a list, or something to press.
function choice(controls, pattern) {
  for (const select of controls.filter((control) => control.matches("select"))) {
    const option = [...select.options].find((one) => pattern.test(one.text.trim()));
    if (option) return () => enter(select, option.value);
  }
  const [control] = named(controls, pattern);
  return control && (() => press(control));
}

function numberChoice(controls, word, n) {
  const [field] = named(controls, new RegExp(`\\b(${word})`, "i"), "input:is([type=text], :not([type]))")
    .filter((control) => !FIX.test(nameOf(control))).concat(controls.filter((control) => control.type === "number"));
  return field ? () => enter(field, String(n))
    : choice(controls, new RegExp(`\\b(${word})\\s*#?${n}(?!\\d)`, "i"))
      ?? choice(controls, new RegExp(`^\\W*${n}(?!\\d)|\\b${n}(st|nd|rd|th)\\b`))
      ?? choice(controls, new RegExp(`\\b(as|at|to) #?${n}(?!\\d)`));
}

const RANK = "rank|place|position";
const FIX = /fix|correct|repair|code/i;
const ELSEWHERE = /\b(filter|show|only|search|jump|go to|export|download|import|reset|clear|undo|remove)\b/i;
const UP = /\b(up|left|earlier|higher|better|promote)\b|^[↑←▲◀]$/i;
const topic = (name) => new RegExp(`^(?!.*\\b(${TOPICS.filter((other) => other !== name).join("|")})\\b).*\\b${name}\\b`, "i");

// For each task: whether some controls can label an item, and how. `now()` finds the item again, as a page may redraw.
const WAYS = {
  sentences: {
    fits: (controls) => TOPICS.every((name) => choice(controls, topic(name))),
    label: (item, now) => choice(now().controls, topic(item.label))(),
  },
  snippets: {
    fits: (controls) => controls.some((control) => control.matches(TYPED) && !control.readOnly),
    async label(item, now) {
      const { line, fix } = item.label;
      await numberChoice(now().controls, "line", line)?.();
      const fields = (now()?.controls ?? []).filter((one) => one.matches(TYPED) && isEnabled(one) && one.type !== "number");
      const ofLine = named(fields, new RegExp(`line ${line}\\b`, "i"), TYPED);
      const field = ofLine[0] ?? named(fields, FIX, TYPED)[0] ?? fields.find((one) => !one.matches("input"));
      if (!field) return;
      const held = field.value ?? field.innerText;
      const oneLine = field.matches("input") || (held.trim() && !held.trim().includes("\n"));
      await enter(field, oneLine ? fix.split("\n")[line - 1] : fix);
    },
  },
  drawings: {
    fits: (controls, sighting) => {
      const own = partOf(sighting, sighting.drawing.id).controls;
      return own.length > 0 && new Set(picturesIn(sighting.card).map(({ drawing }) => drawing)).size > 1;
    },
    async label(item, now) {
      const part = (id) => (now() ? partOf(now(), id) : { controls: [] });
      const second = part(item.drawings[1].id).controls;
      const numbered = [1, 2, 3, 4, 5].every((n) => numberChoice(second, RANK, n));
      const byMoves = !numbered && named(second, UP).length;
      for (const [rank, id] of item.label.entries()) {
        if (numbered) await numberChoice(part(id).controls, RANK, rank + 1)?.();
        else if (!byMoves) {
          // Some pages rank the last one by themselves, and a press would then take its rank away.
          const [control] = part(id).controls.filter((one) => one.matches(PRESSED) && !/zoom|enlarge/i.test(nameOf(one)));
          if (control && !control.matches("[aria-pressed=true]")) await press(control);
        }
        for (let moves = 0; byMoves && moves < 4 && part(id).place > rank; moves++) {
          const [up] = named(part(id).controls, UP);
          if (up) await press(up);
        }
      }
    },
  },
};

// One drawing's own controls: those in the largest element that holds no other drawing, or else those that name it.
function partOf({ card }, id) {
  const pictures = picturesIn(card), copies = pictures.filter(({ drawing }) => drawing.id === id);
  if (!copies.length) return { controls: [] };
  let { element: part } = largest(copies, ({ element }) => area(element));
  const others = pictures.filter(({ drawing }) => drawing.id !== id).map(({ element }) => element);
  while (part !== card && !others.some((other) => part.parentElement.contains(other))) part = part.parentElement;
  const own = controlsIn(part);
  const controls = own.length ? own : named(controlsIn(card), new RegExp(`\\bdrawing ${id}\\b`, "i"), CONTROLS);
  const spot = ({ element }) => (({ top, left }) => Math.round(top / 60) * 1e4 + left)(element.getBoundingClientRect());
  return { controls, place: pictures.sort((a, b) => spot(a) - spot(b)).findIndex(({ drawing }) => drawing.id === id) };
}

function labelControls(root, found) {
  const isEntry = (control) => KIND === "sentences" && found.some(({ element }) => control.contains(element));
  return controlsIn(root).filter((control) => !isEntry(control) && !ELSEWHERE.test(nameOf(control).slice(0, 30)));
}

// The sighting with the nearest controls that can label it, looking no further out than `limit`.
function withControls(sighting, limit, found) {
  for (let up = KIND === "sentences" ? sighting.element : sighting.card; ; up = up.parentElement) {
    const controls = labelControls(up, found);
    if (WAYS[KIND].fits(controls, sighting)) return { ...sighting, controls };
    if (up === limit) return null;
  }
}

// The items that can be labelled as the page now stands, and the entries that only list an item.
function view() {
  const found = withCards(sightings());
  const cards = found.filter((one, n) => one.card !== found[n - 1]?.card);
  let open = cards.map((one) => withControls(one, one.card, [one])).filter(Boolean);
  if (!open.length && cards.length > 1) {
    // Items and their controls may lie side by side, as the rows of a table or the cells of a grid.
    const controls = labelControls(document.body, found);
    const follows = (a, b) => a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING;
    const between = (one, n) => controls.filter((c) => follows(one.card, c) && !(cards[n + 1] && follows(cards[n + 1].card, c)));
    open = cards.map((one, n) => ({ ...one, controls: between(one, n) })).filter((one) => WAYS[KIND].fits(one.controls, one));
    if (open.length < cards.length || cards.length < 2) open = [];
  }
  if (!open.length && cards.length) {
    // One set of controls for the whole page works on the item that stands out.
    const size = ({ element }) => parseFloat(getComputedStyle(element).fontSize) * 1e7 + area(element)
      + (element.closest("[aria-current]:not([aria-current=false]), [aria-selected=true]") ? 5e6 : 0);
    const main = withControls(largest(cards, size), document.body, found);
    open = main ? [main] : cards.map((one) => ({ ...one, controls: null }));
  }
  return { open, entries: cards };
}

async function label(sighting) {
  let last = sighting;
  const { item, controls } = sighting;
  const isLive = () => last.element.isConnected && last.controls.every((control) => control.isConnected);
  const now = () => {
    const holds = () => KIND === "drawings" ? picturesIn(last.card)[0]?.item === item : textOf(last.card).text.includes(item.key);
    const again = isLive() && holds() ? withControls(last, last.card, [last]) ?? last
      : view().open.find((one) => one.item === item && one.controls);
    return again && (last = again);
  };
  if (!controls || !now()) return false;
  await WAYS[KIND].label(item, now);
  const around = now() && controlsIn(view.single ? document.body : last.card).filter(isEnabled);
  const [save] = named(around || [], /^\W*(save|submit|confirm|apply|accept|done|keep|mark (as )?(done|fixed))\b/i)
    .filter((control) => !/export|download|file|json/i.test(nameOf(control)));
  if (save) await press(save);
  return true;
}
