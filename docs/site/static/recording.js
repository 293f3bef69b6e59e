// Reads a widget's recorded scenes while they arrive. tools/web/packing.py describes the file.

const NEWLINE = 10;
const decoder = new TextDecoder();

export class Recording {
  starts = { b: [], f: [], "=": [], "[": [], "+": [] }; // of the records that have arrived whole
  made = new Map();
  failure = null;

  // `onProgress` is called whenever more has arrived, and if the rest never will.
  constructor(url, onProgress) {
    this.read(url, onProgress).catch((failure) => {
      this.failure = failure;
      onProgress();
    });
  }

  async read(url, onProgress) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`status ${response.status}`);
    const reader = response.body.pipeThrough(new DecompressionStream("gzip")).getReader();
    let opening = new Uint8Array();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      let chunk = next.value;
      if (!this.header) {
        opening = new Uint8Array(await new Blob([opening, chunk]).arrayBuffer());
        const end = opening.indexOf(NEWLINE);
        if (end < 0) continue;
        this.header = JSON.parse(decoder.decode(opening.subarray(0, end)));
        Object.assign(this, { body: new Uint8Array(this.header.bytes), filled: 0, scanned: 0 });
        chunk = opening.subarray(end + 1);
      }
      this.body.set(chunk, this.filled);
      this.filled += chunk.length;
      this.scan();
      onProgress();
    }
  }

  scan() {
    const arrived = this.body.subarray(0, this.filled);
    for (;;) {
      const start = this.scanned;
      const line = arrived.indexOf(NEWLINE, start);
      if (line < 0) return;
      const kind = String.fromCharCode(arrived[start]);
      const end = line + 1 + (kind === "b" ? Number(decoder.decode(arrived.subarray(start + 1, line))) : 0);
      if (end > this.filled) return;
      this.starts[kind].push(start);
      this.scanned = end;
    }
  }

  // Give a scene, or nothing if it is still on its way.
  scene(number) {
    return number < this.starts["+"].length ? this.get(`+${number}`) : null;
  }

  get(name) {
    if (!this.made.has(name)) this.made.set(name, this.make(name[0], this.starts[name[0]][name.slice(1)]));
    return this.made.get(name);
  }

  make(kind, start) {
    const end = this.body.indexOf(NEWLINE, start);
    const line = decoder.decode(this.body.subarray(start + 1, end));
    const numbers = () => (line ? line.split(",").map(Number) : []);
    if (kind === "b") return new DataView(this.body.buffer, end + 1, Number(line));
    if (kind === "f") return new DataView(Float32Array.from(numbers()).buffer);
    if (kind === "=") return JSON.parse(`[${line}]`);
    if (kind === "+") return runningSums(numbers()).map((number) => this.get(`[${number}`));
    const [keys, ...values] = JSON.parse(`[${line}`);
    const whole = (value) => (value?.["#"] ? this.get(value["#"]) : value);
    return Object.fromEntries(this.get(`=${keys}`).map((key, at) => [key, whole(values[at])]));
  }
}

export function runningSums(steps) {
  let sum = 0;
  return steps.map((step) => (sum += step));
}
