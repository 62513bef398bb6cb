// Runs inside a tool, before its own scripts. After each of the person's actions it presses the tool's Export, keeps
// the download from happening, and sends its text to the frame. So it needs to know nothing of the tool's layout.
(() => {
  "use strict";
  const AGAIN_MS = 500; // for a tool that saves after a delay
  const PATIENCE_MS = 1500;
  const CONTROLS = "button, a, input[type=button], input[type=submit], [role=button], [role=menuitem], [onclick]";
  const frame = location.origin.replace("//tool.", "//");
  const tell = (message) => top.postMessage(message, frame);
  const blobs = new Map();
  let lastAction = null;
  let asked = null; // the action that our latest press followed
  let pressing = false;
  let byHand = false; // the person pressed Export, and gets the file
  let again = null;
  let overdue = null;
  let reading = Promise.resolve();

  function report(found, action = asked) {
    tell({ kind: "export", ...found, behind: lastAction - action, untouched: action === null && lastAction !== null });
  }

  function controls(root) {
    const inner = [...root.querySelectorAll("*")].flatMap((node) => (node.shadowRoot ? controls(node.shadowRoot) : []));
    return [...root.querySelectorAll(CONTROLS), ...inner];
  }

  function exportControl() {
    const names = (node) => [node.getAttribute("aria-label"), node.textContent, node.value, node.title];
    const named = (pattern) => all.find((node) => names(node).some((name) => pattern.test(name ?? "")));
    const all = controls(document);
    return named(/^\W*export\W*$/i) ?? named(/^\W*export\b.*json/i) ?? named(/^\W*export\b.{0,30}$/i);
  }

  function press() {
    if (byHand) return;
    asked = lastAction;
    const control = exportControl();
    if (!control) return report({ problem: 'it has no control named "Export"' });
    overdue ??= setTimeout(() => {
      overdue = null;
      report({});
    }, PATIENCE_MS);
    const { alert, confirm, prompt } = window;
    const focused = document.activeElement;
    Object.assign(window, { alert() {}, confirm: () => true, prompt: (_, usual) => usual ?? "" });
    pressing = true;
    try {
      control.click();
    } finally {
      pressing = false;
      Object.assign(window, { alert, confirm, prompt });
      if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
    }
  }

  function take(address) {
    clearTimeout(overdue);
    overdue = null;
    const action = asked;
    const text = blobs.get(address)?.text() ?? fetch(address).then((reply) => reply.text());
    const found = text.then((text) => ({ text }), () => ({ problem: "its download could not be opened" }));
    reading = reading.then(async () => report(await found, action));
  }

  const isDownload = (node) => node instanceof HTMLAnchorElement && node.hasAttribute("download") && !byHand;
  const { createObjectURL, revokeObjectURL } = URL;
  URL.createObjectURL = (blob) => {
    const address = createObjectURL(blob);
    blobs.set(address, blob);
    return address;
  };
  URL.revokeObjectURL = (address) => {
    revokeObjectURL(address);
    setTimeout(() => blobs.delete(address), PATIENCE_MS);
  };
  delete window.showSaveFilePicker; // tools fall back on a link

  // A link that is not in the document sends no event to the window, so it is given the listener itself.
  function intercept(event) {
    const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
    if (!link || event.isTrusted) return;
    if (isDownload(link) || (pressing && link.href.match(/^(blob|data):/))) event.preventDefault();
    // The link's own handler may be what gives it its address.
    else if (pressing) link.addEventListener("click", () => isDownload(link) && event.preventDefault(), { once: true });
    queueMicrotask(() => event.defaultPrevented && /^(blob|data):/.test(link.href) && take(link.href));
  }
  addEventListener("click", intercept, true);
  for (const method of ["click", "dispatchEvent"]) {
    const original = HTMLAnchorElement.prototype[method];
    HTMLAnchorElement.prototype[method] = function (event) {
      // An event that a script made may not be cancellable, so a download's is never sent.
      if (isDownload(this) && (event ? event.type === "click" : !this.isConnected)) return take(this.href), true;
      return original.call(this, event);
    };
  }

  function pressSoon() {
    byHand = false;
    setTimeout(press);
    clearTimeout(again);
    again = setTimeout(press, AGAIN_MS);
  }

  // What is exported before the first action is the tool's own doing. Its items may load late, so look again then.
  addEventListener("load", pressSoon);
  for (const type of ["pointerdown", "keydown", "wheel", "click", "input", "change", "pointerup", "drop", "keyup"]) {
    const listener = (event) => {
      if (!event.isTrusted || pressing) return;
      if (lastAction === null && type !== "wheel") press();
      if (type === "wheel" || type === "pointerdown") return tell({ kind: "awake" });
      lastAction = performance.now();
      tell({ kind: "action" });
      // Not even on the way to a click on Export, or a late download of ours would be taken for the person's.
      if (!event.composedPath().includes(exportControl())) pressSoon();
      else if (type === "click") byHand = true;
      else if (type === "keydown" && !["Enter", " "].includes(event.key)) pressSoon();
    };
    addEventListener(type, listener, { capture: true, passive: true });
  }
})();
