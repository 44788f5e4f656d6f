// An independent emulator. Reads {size, steps} and prints the screen's text after each step.
// A step is output, or a new [columns, rows].
const { Terminal } = require("@xterm/headless");
const { Unicode11Addon } = require("@xterm/addon-unicode11");

async function main() {
  const { size, steps } = JSON.parse(require("fs").readFileSync(0, "utf8"));
  const terminal = new Terminal({ cols: size[0], rows: size[1], allowProposedApi: true, logLevel: "off" });
  terminal.loadAddon(new Unicode11Addon());
  terminal.unicode.activeVersion = "11";
  const screens = [];
  for (const step of steps) {
    if (Array.isArray(step)) terminal.resize(...step);
    else await new Promise((done) => terminal.write(step, done));
    const buffer = terminal.buffer.active;
    const row = (_, y) => buffer.getLine(buffer.baseY + y).translateToString(true, 0, terminal.cols);
    screens.push(Array.from({ length: terminal.rows }, row).map((text) => text.replace(/ +$/, "")));
  }
  console.log(JSON.stringify(screens));
}

main();
