//! `vicky.d.ts`

use super::{GENERATED, Namespace, VICKY_VALUES};
use crate::api::functions::{self, Function, TOPICS, Type};

const WEB_CLASSES: &str = include_str!("../../docs/web-classes.d.ts");

pub(super) fn definitions() -> String {
    let mut root = Namespace::of(functions::all().filter(|function| !function.is_for_lua_only));
    let context = root.take("ctx");
    // The browser's definitions have these.
    root.take("URL");
    root.take("crypto");
    let mut text = format!("// {GENERATED}\n");
    for kind in TOPICS.iter().flat_map(|topic| topic.types) {
        text += &match kind {
            Type::Class(..) => continue,
            Type::Alias(name, meaning) | Type::Native(name, meaning, _) => {
                format!("\ntype {name} = {meaning};\n")
            }
            Type::Callback(name, parameters, returns) => {
                format!("\ntype {name} = ({}) => {returns};\n", list(parameters))
            }
            Type::Record(name, own) => {
                let methods =
                    if *name == "Context" { members(&context, "  ") } else { String::new() };
                format!("\ninterface {name} {{\n{}{methods}}}\n", fields(own))
            }
        };
    }
    for (name, function) in &root.functions {
        text += &format!(
            "\n/** {} */\ndeclare function {};\n",
            function.meaning,
            signature(name, function)
        );
    }
    for (name, namespace) in &root.children {
        let values = if *name == "vicky" { fields(VICKY_VALUES) } else { String::new() };
        // `host.d.ts` adds to this interface.
        let values = values.replace("host: Record<string, any>", "host: HostFunctions");
        text += &format!("\ndeclare const {name}: {{\n{values}{}}};\n", members(namespace, "  "));
    }
    format!("{text}\ninterface HostFunctions {{\n  [name: string]: any;\n}}\n\n{WEB_CLASSES}")
}

fn list(parameters: &[&str]) -> String {
    let rest_is_a_list = |parameter: &&str| {
        format!("{parameter}{}", if parameter.starts_with("...") { "[]" } else { "" })
    };
    parameters.iter().map(rest_is_a_list).collect::<Vec<_>>().join(", ")
}

fn signature(name: &str, function: &Function) -> String {
    format!("{name}({}): {}", list(function.parameters), function.returns)
}

fn fields(fields: &[(&str, &str)]) -> String {
    fields.iter().map(|(field, meaning)| format!("  /** {meaning} */\n  {field};\n")).collect()
}

fn members(namespace: &Namespace, indent: &str) -> String {
    let methods = namespace.functions.iter().map(|(name, it)| {
        format!("{indent}/** {} */\n{indent}{};\n", it.meaning, signature(name, it))
    });
    let children = namespace.children.iter().map(|(name, it)| {
        format!("{indent}{name}: {{\n{}{indent}}};\n", members(it, &format!("{indent}  ")))
    });
    methods.chain(children).collect()
}
