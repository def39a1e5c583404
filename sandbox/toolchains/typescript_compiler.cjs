// The resident compiler. For each line of options, it builds program.ts and prints a status.
// It sees only that file and its own library. As in an editor, programs share the library's syntax
// trees, and each has a checker of its own.
const [, , home, messages, guard] = process.argv;
const fs = require("fs"), path = require("path"), ts = require(home);
const library = new Map();

function build(argumentList) {
  const { options } = ts.parseCommandLine(argumentList);
  const folder = path.dirname(ts.getDefaultLibFilePath(options));
  const sees = (name) => name === "program.ts" || path.dirname(name) === folder;
  const host = ts.createCompilerHost(options), parse = host.getSourceFile;
  host.fileExists = (name) => sees(name) && fs.existsSync(name);
  host.getSourceFile = (name, version) => {
    if (!sees(name)) return undefined;
    if (name === "program.ts") return parse(name, version);
    if (!library.has(name)) library.set(name, parse(name, version));
    return library.get(name);
  };
  const program = ts.createProgram(["program.ts"], options, host);
  const source = program.getSourceFile("program.ts");
  const errors = ts.getPreEmitDiagnostics(program, source);
  fs.writeFileSync(messages, ts.formatDiagnostics(errors.slice(0, 3), host));
  const start = options.noCheck ? "" : guard;
  if (!errors.length) program.emit(source, (name, text) => fs.writeFileSync(name, start + text));
  return !errors.length;
}

const request = Buffer.alloc(1000);
for (let length; (length = fs.readSync(0, request)); ) {
  const argumentList = request.toString("utf8", 0, length).trim().split(" ");
  fs.writeSync(1, build(argumentList) ? "0\n" : "1\n");
}
