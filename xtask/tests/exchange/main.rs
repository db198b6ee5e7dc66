//! `import`, `export` and `report`, through the real command.

mod browser;
mod export;
mod import;
mod nights;
mod report;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;

use std::path::{Path, PathBuf};

use serde_json::Value;
use support::{Ran, Sandbox, assert_mentions, text};

/// Names that would do harm if any reader took them for markup, a formula or a command.
const HOSTILE: [&str; 6] = [
    "<img src=x onerror=\"document.title='owned'\">",
    "</script><script>document.title='owned'</script>",
    "=HYPERLINK(\"x\");@a",
    "'=quoted \\ a|b & ]]>",
    "bell\u{7} and \u{9b}2J",
    "__proto__",
];

/// A sandbox whose commands are given word by word, since names here hold anything.
struct Lab(Sandbox);

impl Lab {
    fn new() -> Self {
        Self(Sandbox::new())
    }

    fn with_hostile_names() -> Self {
        let lab = Self::new();
        // In a CSV, one quote before `=` is a guard and not part of the name.
        let cell = |name: &str| name.replace('"', "\"\"").replace("'=", "''=");
        let row = |name| format!("\"{}\",1.5,ms\n", cell(name));
        lab.write(
            "names.csv",
            format!("name,value,unit\n{}", HOSTILE.map(row).concat()),
        );
        lab.succeed(&[
            "import",
            "names.csv",
            "--host",
            HOSTILE[0],
            "--commit",
            HOSTILE[1],
        ]);
        lab
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.project.join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.write(name, content);
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.0.command("").args(arguments).output().unwrap().into()
    }

    fn succeed(&self, arguments: &[&str]) -> String {
        self.run(arguments).expect(0).stdout
    }

    fn json(&self, arguments: &[&str]) -> Value {
        self.run(arguments).json(0)
    }

    fn query(&self, sql: &str) -> Vec<Value> {
        items(&self.json(&["query", sql, "--format", "json"])).to_vec()
    }

    /// Expects exit code 2, and this in the message.
    fn refuse(&self, arguments: &[&str], message: &str) {
        assert_mentions(&self.run(arguments).expect(2).stderr, &[message]);
    }
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
