// Runs before the page's own scripts. It makes a visit repeatable, and lets the driver skip the page's pauses.
(() => {
  let state = 1;
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.forEach((_, n) => (bytes[n] = Math.random() * 256));
    return array;
  };
  // A picker needs a person, and WebRTC is the one way out that is not a request.
  for (const name of ["showSaveFilePicker", "RTCPeerConnection", "webkitRTCPeerConnection"]) delete window[name];

  const LONGEST_PAUSE = 2000;
  const real = Object.fromEntries(
    ["setTimeout", "clearTimeout", "setInterval"].map((name) => [name, window[name].bind(window)]),
  );
  const pending = new Map(), repeating = new Map(), blobs = new Map(), reading = [];
  window.setTimeout = (call, delay = 0, ...rest) => {
    if (typeof call !== "function" || delay > LONGEST_PAUSE) return real.setTimeout(call, delay, ...rest);
    const run = () => (window.clearTimeout(id), call(...rest));
    const id = real.setTimeout(run, delay);
    pending.set(id, { run, delay });
    return id;
  };
  window.setInterval = (call, delay, ...rest) => {
    const id = real.setInterval(call, delay, ...rest);
    if (typeof call === "function") repeating.set(id, () => call(...rest));
    return id;
  };
  window.clearTimeout = window.clearInterval = window.cancelAnimationFrame = (id) => {
    pending.delete(id);
    repeating.delete(id);
    real.clearTimeout(id);
  };
  window.requestAnimationFrame = (call) => window.setTimeout(() => call(performance.now()), 16);

  const createObjectURL = URL.createObjectURL;
  URL.createObjectURL = (blob) => {
    const url = createObjectURL(blob);
    if (blob.type?.includes("svg")) reading.push(blob.text().then((text) => blobs.set(url, text)));
    return url;
  };

  const attempt = (call) => {
    try { call(); } catch (error) { reportError(error); }
  };
  const channel = new MessageChannel();
  const tick = () => new Promise((done) => ((channel.port1.onmessage = done), channel.port2.postMessage(0)));
  window.surefootClock = {
    blobs,
    sleep: (ms) => new Promise((done) => real.setTimeout(done, ms)),
    fireIntervals: () => [...repeating.values()].forEach(attempt),
    async settle() {
      await tick();
      for (let round = 0; round < 4 && pending.size; round++) {
        for (const [id, { run }] of [...pending].sort((a, b) => a[1].delay - b[1].delay)) {
          if (pending.has(id)) attempt(run);
        }
        await tick();
      }
      await Promise.allSettled(reading.splice(0));
    },
  };
})();
