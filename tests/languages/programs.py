"""One small program in each language that has a grammar.

Each has an import and a comment that say "inert", a string that looks like a comment, and a function `total` with a
bug on the line that holds "- 1". The second file calls `total` from `report`, and names it in a comment and a string.
"""

from typing import NamedTuple


class Program(NamedTuple):
    suffix: str
    code: str
    caller: str


PROGRAMS = {
    "py": Program(
        ".py",
        'import inert\n\ndef total(n):\n    """inert"""\n    text = "# a  b"  # inert\n    return n - 1\n',
        'def report():\n    # total(0)\n    print("total(0)")\n    return cart.total(2)\n',
    ),
    "java": Program(
        ".java",
        'import a.inert;\nclass Cart {\n  int total(int n) {\n    String s = "// a  b"; /* inert */\n'
        "    return n - 1;\n  }\n}\n",
        'class Page { int report() {\n  // total(0)\n  log("total(0)");\n  return cart.total(2);\n} }\n',
    ),
    "js": Program(
        ".js",
        'const a = require("inert");\nconst total = (n) => {\n  const s = `\n// a  b`; // inert\n  return n - 1;\n};\n',
        'function report() {\n  // total(0)\n  log("total(0)");\n  return cart?.total(2);\n}\n',
    ),
    "ts": Program(
        ".tsx",
        'import a from "inert";\nexport function total(n: number) {\n  const s = <b c="// a  b" />; // inert\n'
        "  return n - 1;\n}\n",
        'class Page { report = () => {\n  // total(0)\n  log("total(0)");\n  return total<number>(2);\n} }\n',
    ),
    "csharp": Program(
        ".cs",
        'using inert;\nclass Cart {\n  int total(int n) {\n    var s = @"// a  b"; /// inert\n'
        "    return n - 1;\n  }\n}\n",
        'class Page { int report() {\n  // total(0)\n  Log("total(0)");\n  return cart.total<int>(2);\n} }\n',
    ),
    "go": Program(
        ".go",
        'package cart\nimport (\n\t"inert"\n)\nfunc (c Cart) total(n int) int {\n\ts := `// a  b` // inert\n'
        "\treturn n - 1\n}\n",
        'func report() int {\n\t// total(0)\n\tlog("total(0)")\n\treturn cart.total(2)\n}\n',
    ),
    "rust": Program(
        ".rs",
        "use a::inert;\n/// inert\nfn total<'a>(n: &'a i32) -> i32 {\n    let s = r#\"// a  b\"#; /* /* */ inert */\n"
        "    n - 1\n}\n",
        'fn report() {\n    // total(0)\n    log("total(0)");\n    assert_eq!(cart::total(2), 2);\n}\n',
    ),
    "c": Program(
        ".c",
        '#include <inert.h>\nstatic int *total(int *n) {\n  char *s = "// a  b"; /* inert */\n  return n - 1;\n}\n',
        'int report(void) {\n  // total(0)\n  puts("total(0)");\n  return total(2);\n}\n',
    ),
    "cpp": Program(
        ".cpp",
        '#include <inert>\nint &Cart::total(int n) {\n  auto s = R"(// a  b)"; // inert\n  return n - 1;\n}\n',
        'int report() {\n  // total(0)\n  puts("total(0)");\n  return cart->total<int>(2);\n}\n',
    ),
    "kotlin": Program(
        ".kt",
        'import a.inert\n\nfun total(n: Int): Int {\n    val s = """// a  b""" // inert\n    return n - 1\n}\n',
        'fun report(): Int {\n    // total(0)\n    log("total(0)")\n    return cart.total(2) { it }\n}\n',
    ),
    "swift": Program(
        ".swift",
        'import inert\nfunc total(n: Int) -> Int {\n    let s = "// a  b" /* inert */\n    return n - 1\n}\n',
        'func report() -> Int {\n    // total(0)\n    log("total(0)")\n    return cart.total(n: 2)\n}\n',
    ),
    "ruby": Program(
        ".rb",
        'require "inert"\ndef total(n)\n  s = <<~T # inert\n# a  b\n  T\n  n - 1\nend\n',
        'def report\n  # total(0)\n  puts "total(0)"\n  cart.total 2\nend\n',
    ),
    "php": Program(
        ".php",
        "<?php\nuse A\\inert;\nfunction total($n) {\n    $s = '// a  b'; # inert\n    return $n - 1;\n}\n",
        "<?php function report() {\n    // total(0)\n    echo 'total(0)';\n    return $cart->total(2);\n}\n",
    ),
    "scala": Program(
        ".scala",
        'import a.inert\ndef total(n: Int): Int = {\n  val s = "// a  b" // inert\n  n - 1\n}\n',
        'def report(): Int = {\n  // total(0)\n  log("total(0)")\n  cart.total(2)\n}\n',
    ),
    "shell": Program(
        ".sh",
        '# inert\ntotal() {\n  s="# a  b" # inert\n  echo $(($1 - 1))\n}\n',
        'report() {\n  # total 0\n  echo "total 0"\n  total 2\n}\n',
    ),
}


def line_of(text: str, words: str) -> int:
    return text[: text.index(words)].count("\n") + 1
