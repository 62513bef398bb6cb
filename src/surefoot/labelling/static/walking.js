// Going through all the items. Each step is what the visit calls; none is a round trip for each item.
const STYLE = `*, ::before, ::after { transition-duration: 0s !important; transition-delay: 0s !important;
    animation-duration: 0s !important; animation-delay: 0s !important; scroll-behavior: auto !important; }
  svg[data-surefoot-blank] path { visibility: hidden !important; }
  img[data-surefoot-blank] { object-position: -9999px -9999px !important; }`;
const ONWARD = [/^\W*next\b(?! (un|page))|\b(load|show) more\b|^[→›>▶]$/i, /\bnext\b|\b(continue|forward|skip)\b/i];
const LABELLED_IN_A_LIST = 2;

async function until(condition, ms) {
  for (const end = performance.now() + ms; ; await sleep(ms > 1000 ? 60 : 25)) {
    await settle();
    const met = condition();
    if (met || performance.now() > end) return met;
  }
}

// Waits for an item to show, past a welcome screen if there is one.
async function start(ms) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  const pressed = new Set();
  return until(() => {
    if (sightings().length) return true;
    const [begin] = named(controlsIn(document.documentElement), /^\W*(start|begin|get started|got it|resume|continue)\b(?! over| again)/i);
    if (begin && !pressed.has(begin)) pressed.add(begin), begin.click();
    return false;
  }, ms);
}

// Tries each way onward until one shows an item that is not yet seen.
async function advance(seen, labelled, labelAll) {
  const isNew = () => view().open.some(({ item }) => !seen.has(item));
  const pressFirst = (pattern) => async () => {
    const [control] = named(controlsIn(document.body).filter(isEnabled), pattern).filter((one) => nameOf(one).length < 40);
    return control && (await press(control), true);
  };
  const ways = [
    ...ONWARD.map(pressFirst),
    async () => {
      const entry = view().entries.find(({ item }) => !seen.has(item));
      const control = entry && (entry.element.closest(PRESSED) ?? controlsIn(entry.card)[0] ?? entry.element);
      return control && (await press(control), true);
    },
    async () => {
      const last = view().open.at(-1)?.element;
      last?.scrollIntoView({ block: "start" });
      if (await until(isNew, 60)) return true;
      for (let up = last; up; up = up.parentElement) up.scrollTop = up.scrollHeight;
      return until(isNew, 200);
    },
    () => pressFirst(new RegExp(`^(page )?${advance.pages + 1}$`, "i"))(),
    labelAll, // the way on may open only when all in sight is labelled
    ...ONWARD.map(pressFirst),
  ];
  for (const way of new Set([advance.worked ?? ways[0], ...ways].map((one) => ways[one] ?? one))) {
    if ((await way()) && (await until(isNew, 150))) {
      advance.pages++;
      advance.worked = way === labelAll ? 0 : ways.indexOf(way);
      return true;
    }
  }
  return false;
}
advance.pages = 1;

// Goes through the items and labels some, noting the page's appearance at the start and after the first steps.
// Unless it is to inspect them all, it stops when it has that many looks.
async function walk({ looks, inspect }) {
  await sleep(50).then(settle);
  const seen = new Set(), labelled = new Set(), cut = [], ink = {}, appearances = [appearance()];
  const look = () => appearances.length < looks && appearances.push(appearance());
  const labelOne = async (sighting) => {
    if (labelled.has(sighting.item) || !(await label(sighting))) return false;
    labelled.add(sighting.item);
    look();
    return true;
  };
  const labelAll = async () => {
    const { open } = view(), before = labelled.size;
    if (open.length < ITEMS.length) for (const sighting of open) await labelOne(sighting);
    return labelled.size > before;
  };
  while (seen.size < ITEMS.length && (inspect || appearances.length < looks)) {
    const { open } = view();
    const fresh = open.filter(({ item }) => !seen.has(item) && seen.add(item));
    view.single = open.length === 1;
    if (!fresh.length && !(await advance(seen, labelled, labelAll))) break;
    if (!fresh.length) look();
    for (const sighting of inspect ? fresh : []) {
      // A lazy page draws what is near the screen, so an item that seems cut off gets a second look.
      const lookAgain = async () => (sighting.element.scrollIntoView({ block: "center" }), await sleep(40), cutOff(sighting));
      const fault = cutOff(sighting) && (cut.length < 3 ? await lookAgain() : cutOff(sighting));
      if (fault) cut.push({ id: sighting.item.id, ...fault });
      if (KIND === "drawings" && Object.keys(ink).length < 2) ink[sighting.item.id] = await inkSeen(sighting);
    }
    for (const sighting of fresh.slice(0, LABELLED_IN_A_LIST)) await labelOne(sighting);
  }
  fireIntervals();
  await settle();
  const ids = (items) => [...items].map(({ id }) => id);
  return { seen: ids(seen), labelled: ids(labelled), cut, ink, appearances };
}

// Presses the control whose name begins with `word`, even in a closed menu. JSON is preferred to other formats.
async function pressNamed(word) {
  const found = named(all(document.body, PRESSED), new RegExp(`\\b${word}\\b`, "i"));
  const worth = (one) => 4 * !/csv/i.test(nameOf(one)) + 2 * isShown(one) + new RegExp(`^\\W*${word}`, "i").test(nameOf(one));
  if (found.length) await press(largest(found, worth));
  return found.length > 0;
}

return { start, walk, pressNamed, appearance };
