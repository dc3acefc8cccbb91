//! Writes the commands and their types as TypeScript.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

const HEAD: &str = "// Generated from crates/app/src/api. To renew it: UPDATE=1 cargo test -p flowloom-app

import type { Json, JsonObject } from \"./json\";
";

pub struct Module {
    config: Config,
    declarations: BTreeMap<String, String>,
    commands: String,
}

impl Module {
    pub fn parameter<T: TS + 'static>(&mut self, name: &str) -> String {
        format!("{name}{}: {}", if T::IS_OPTION { "?" } else { "" }, self.name_of::<T>())
    }

    pub fn command<T: TS + 'static>(&mut self, name: &str, params: Vec<String>) {
        let result = self.name_of::<T>();
        self.commands += &format!("  {name}: {{ params: {{ {} }}; result: {result} }};\n", params.join("; "));
    }

    fn name_of<T: TS + 'static>(&mut self) -> String {
        self.visit::<T>();
        T::name(&self.config)
    }
}

impl TypeVisitor for Module {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        T::visit_generics(self);
        // Only the types that derive TS have a path and a declaration.
        if T::output_path().is_some() {
            let declaration = format!("\n{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
            if self.declarations.insert(T::ident(&self.config), declaration).is_none() {
                T::visit_dependencies(self);
            }
        }
    }
}

fn generate() -> String {
    let config = Config::new().with_large_int("number");
    let mut module = Module { config, declarations: BTreeMap::new(), commands: String::new() };
    module.visit::<super::Reply<()>>();
    super::declare_commands(&mut module);
    // The designer has JSON types of its own, which keep every digit.
    module.declarations.remove("JsonValue");
    let declarations: String = module.declarations.into_values().collect();
    format!("{HEAD}{declarations}\nexport type Commands = {{\n{}}};\n", module.commands)
        .replace("{ [key in string]: JsonValue }", "JsonObject")
        .replace("JsonValue", "Json")
        .replace(" \n", "\n")
}

/// `file` is relative to the repository.
pub fn require_current(file: &str, generated: &str) {
    let path = format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, generated).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(committed == generated, "{file} is out of date: run UPDATE=1 cargo test -p flowloom-app");
}

#[test]
fn the_generated_file_is_current() {
    require_current("ui/src/api/generated.ts", &generate());
}
