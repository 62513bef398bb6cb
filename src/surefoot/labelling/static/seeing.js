// What a person would see: which items are on the page, and whether they are whole. Items are known by content alone.
const { blobs, sleep, settle, fireIntervals } = window.surefootClock;
const squeeze = (text) => text.replace(/\s+/g, "");
const all = (root, selector) => [...root.querySelectorAll(selector)];
const isShown = (element) => element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
const area = (element) => (({ width, height }) => width * height)(element.getBoundingClientRect());
const largest = (list, size) => list.reduce((best, next) => (size(next) > size(best) ? next : best));

// The visible text under a root without its white space, so that highlighting and wrapping do not matter.
function textOf(root) {
  const parts = [], walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
  let text = "";
  for (let node = root; node; node = walker.nextNode()) {
    const isText = node.nodeType === Node.TEXT_NODE, element = isText ? node.parentElement : node;
    if (isText === element.matches("textarea, input[type=text], input:not([type])")) continue;
    const own = squeeze(isText ? node.data : node.value);
    if (!own || !isShown(element)) continue;
    parts.push({ node, element, start: text.length, end: text.length + own.length });
    text += own;
  }
  return { text, parts };
}

function* matchesOf({ text, parts }, key) {
  for (let at = text.indexOf(key); at >= 0; at = text.indexOf(key, at + 1)) {
    yield parts.filter((part) => part.end > at && part.start < at + key.length);
  }
}

const drawingOf = new Map(
  ITEMS.flatMap((item) => (item.drawings ?? []).map((drawing) => [drawing.svg.match(/ d="([^"]+)"/)[1], { item, drawing }])),
);
const decoded = new Map();

function pathIn(element) {
  if (element.localName === "svg") return element.querySelector("path")?.getAttribute("d");
  const source = element.src || element.data || "";
  if (!decoded.has(source)) {
    const [, head, body] = source.match(/^data:([^,]*svg[^,]*),(.*)/s) ?? [];
    try {
      const svg = blobs.get(source) ?? (head.includes("base64") ? atob(body) : decodeURIComponent(body));
      decoded.set(source, svg.match(/ d=["']([^"']+)/)[1]);
    } catch { /* some other picture */ }
  }
  return decoded.get(source);
}

function picturesIn(root) {
  return all(root, "svg, img").flatMap((element) => {
    const known = drawingOf.get(pathIn(element));
    return known && isShown(element) ? [{ ...known, element }] : [];
  });
}

// Every place where an item shows, in the order of the page. A side list and a main pane make two for one item.
function sightings() {
  if (!document.body) return [];
  if (KIND === "drawings") return picturesIn(document.body);
  const page = textOf(document.body);
  return ITEMS.flatMap((item) =>
    [...matchesOf(page, item.key)].map(([first]) => ({ item, element: first.element, at: first.start })),
  ).sort((a, b) => a.at - b.at);
}

// A sighting's card is the largest element around it that holds no other item.
function withCards(found) {
  const holds = new Map();
  for (const { item, element } of found) {
    for (let up = element; up; up = up.parentElement) holds.set(up, (holds.get(up) ?? item) === item ? item : "many");
  }
  return found.map((sighting) => {
    let card = sighting.element;
    while (card !== document.body && holds.get(card.parentElement) === sighting.item) card = card.parentElement;
    return { ...sighting, card };
  });
}

// Why part of a rectangle can never be seen, if so. What can be scrolled to can be seen.
function clipping(rect, element) {
  const root = document.documentElement, rootStyle = getComputedStyle(root);
  const viewport = rootStyle.overflow === "visible" ? document.body : root;
  const axes = [["left", "right", "overflowX", "scrollLeft", 2], ["top", "bottom", "overflowY", "scrollTop", 5]];
  for (const [from, to, overflow, scrolled, slack] of axes) {
    let low = rect[from], high = rect[to], position = "static";
    for (let up = element; up && up !== root && position !== "fixed"; up = up.parentElement) {
      const style = getComputedStyle(up);
      if (position === "absolute" && style.position === "static") continue;
      position = style.position;
      if (up === viewport || style[overflow] === "visible" || /^(inline|contents)$/.test(style.display)) continue;
      const box = up.getBoundingClientRect();
      if (/auto|scroll/.test(style[overflow])) {
        if (low < box[from] - up[scrolled] - slack) return "lies where its box cannot scroll to";
        [low, high] = [box[from], box[from] + 1];
      } else if (low < box[from] - slack || high > box[to] + slack) {
        return style.textOverflow === "ellipsis" ? "is cut off with an ellipsis" : "is clipped by its box";
      }
    }
    const stuck = position === "fixed" || /hidden|clip/.test(getComputedStyle(viewport)[overflow]);
    const offset = position === "fixed" ? 0 : document.scrollingElement[scrolled];
    const edge = from === "left" ? innerWidth : innerHeight;
    if (low + offset < -slack || (stuck && high > edge + slack)) return "runs off the screen";
  }
  return null;
}

function textClipping(parts) {
  for (const { node, element } of parts) {
    const range = document.createRange();
    range.selectNodeContents(node);
    const isField = node === element;
    if (isField && /hidden|clip/.test(getComputedStyle(element).overflowY)) {
      if (element.scrollHeight > element.clientHeight + 5) return "is clipped by its box";
    }
    const why = clipping((isField ? element : range).getBoundingClientRect(), isField ? element.parentElement : element);
    if (why) return why;
  }
  return null;
}

// What is wrong with how an item shows, if anything. One whole copy of each piece is enough.
function cutOff({ item, card }) {
  const inCard = textOf(card);
  for (const piece of item.pieces) {
    const find = (page) => [...matchesOf({ ...page, text: page.text.toLowerCase() }, squeeze(piece).toLowerCase())];
    let whys = find(inCard).map(textClipping);
    if (!whys.length) whys = find(textOf(document.body)).map(textClipping);
    if (whys.every(Boolean)) return { piece, why: whys[0] ?? "is not shown in full" };
  }
  const pictures = item.drawings ? picturesIn(card) : [];
  for (const drawing of item.drawings ?? []) {
    const whys = pictures.filter((picture) => picture.drawing === drawing).map(({ element }) => {
      const box = element.getBoundingClientRect(), side = Math.min(box.width, box.height);
      if (side < 32) return `is only ${Math.round(side)} pixels across`;
      const [x, y, reach] = [box.left + box.width / 2, box.top + box.height / 2, side * 0.45];
      return clipping({ left: x - reach, right: x + reach, top: y - reach, bottom: y + reach }, element.parentElement);
    });
    if (whys.every(Boolean)) return { piece: `drawing ${drawing.id}`, why: whys[0] ?? "is not shown" };
  }
  return null;
}

const CLOCK = /\d+(:\d\d)+(\.\d+)?|\b\d+(\.\d+)? ?(m?s|sec(ond)?s?|min(ute)?s?)\b/g;

// All that the page tells a person, an element a line: its words, its state and its colours.
function appearance() {
  const told = ["title", "alt", "placeholder", "aria-label", "aria-pressed", "aria-checked", "aria-selected"];
  const painted = ["color", "backgroundColor", "borderLeftColor", "boxShadow", "fontWeight", "opacity", "order"];
  return all(document.body, "*").filter(isShown).map((element) => {
    const style = getComputedStyle(element), drawing = drawingOf.get(element.matches("svg, img") && pathIn(element));
    const own = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data);
    const words = [
      drawing ? `drawing ${drawing.drawing.id}` : own.join("").trim(),
      element.matches("input, textarea, select, progress") ? element.value : "",
      element.checked || element === document.activeElement ? "(chosen)" : "",
      ...told.map((name) => element.getAttribute(name)?.replace(/^true$/, "(chosen)").replace(/^false$/, "")),
    ];
    return [words.filter(Boolean).join(" ").replace(CLOCK, "(time)"), painted.map((name) => style[name]).join()];
  });
}

async function pixels(source, width, height) {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(source, 0, 0, width, height);
  return context;
}

async function screen() {
  const bytes = Uint8Array.from(atob(await window.surefootScreenshot()), (letter) => letter.charCodeAt(0));
  return pixels(await createImageBitmap(new Blob([bytes])), innerWidth, innerHeight);
}

// Relative luminance, as WCAG 2 defines it.
function luminance(data, at) {
  const linear = (byte) => (byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * linear(data[at]) + 0.7152 * linear(data[at + 1]) + 0.0722 * linear(data[at + 2]);
}

// For each drawing, the share of its ink that stands out: the screen is compared with and without the ink.
async function inkSeen({ card }) {
  const LEAST_CONTRAST = 1.5, shares = {};
  const shown = picturesIn(card), most = Math.max(...shown.map(({ element }) => area(element)));
  let left = shown.filter(({ element }) => area(element) >= most / 4); // a page may show each on two backgrounds
  while (left.length) {
    left[0].element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    await Promise.allSettled(left.map(({ element }) => element.decode?.()));
    const inView = ({ element }) => {
      const box = element.getBoundingClientRect();
      const top = document.elementFromPoint(box.left + box.width / 2, box.bottom - 1);
      return box.top >= 0 && box.left >= 0 && box.right <= innerWidth && element.parentElement.contains(top);
    };
    const now = left.filter((picture, n) => n === 0 || inView(picture));
    left = left.filter((picture) => !now.includes(picture));
    const inked = await screen();
    now.forEach(({ element }) => element.setAttribute("data-surefoot-blank", ""));
    const blank = await screen();
    now.forEach(({ element }) => element.removeAttribute("data-surefoot-blank"));
    for (const { element, drawing } of now) {
      const box = element.getBoundingClientRect(), side = Math.floor(Math.min(box.width, box.height));
      if (side < 1) continue;
      const [a, b] = [inked, blank].map((shot) => shot.getImageData(box.left, box.top, box.width, box.height).data);
      let seen = 0, ink = 0;
      for (let at = 0; at < a.length; at += 4) {
        const [one, other] = [luminance(a, at) + 0.05, luminance(b, at) + 0.05];
        seen += Math.max(one / other, other / one) >= LEAST_CONTRAST;
      }
      const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(drawing.svg)}` });
      await image.decode();
      (await pixels(image, side, side)).getImageData(0, 0, side, side).data.forEach((byte, at) => {
        if (at % 4 === 3) ink += byte / 255;
      });
      shares[drawing.id] = Math.max(shares[drawing.id] ?? 0, seen / ink);
    }
  }
  return shares;
}
