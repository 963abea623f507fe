//! `vicky.d.luau`, a definitions file for luau-lsp.

use super::{GENERATED, Namespace, VICKY_VALUES, split};
use crate::api::functions::{self, TOPICS, Type};

pub(super) fn definitions() -> String {
    let mut root = Namespace::of(functions::all().filter(|function| function.path != "print"));
    let context = root.take("ctx");
    let mut text = format!("-- {GENERATED}\n");
    for kind in TOPICS.iter().flat_map(|topic| topic.types) {
        let (name, meaning) = match kind {
            Type::Alias(name, meaning) => (name, translate(meaning)),
            Type::Callback(name, parameters, returns) => (name, signature(parameters, returns)),
            Type::Native(name, _, meaning) => (name, (*meaning).to_owned()),
            Type::Record(name, own) | Type::Class(name, own) => {
                let methods =
                    if *name == "Context" { members(&context, "\t") } else { String::new() };
                (name, format!("{{\n{}{methods}}}", fields(own)))
            }
        };
        text += &format!("\nexport type {name} = {meaning}\n");
    }
    for (name, function) in &root.functions {
        text += &format!(
            "\n--- {}\ndeclare {name}: {}\n",
            function.meaning,
            signature(function.parameters, function.returns)
        );
    }
    for (name, namespace) in &root.children {
        let values = if *name == "vicky" { fields(VICKY_VALUES) } else { String::new() };
        let built_in = if *name == "coroutine" { "typeof(coroutine) & " } else { "" };
        text +=
            &format!("\ndeclare {name}: {built_in}{{\n{values}{}}}\n", members(namespace, "\t"));
    }
    text + "\ndeclare FormData: { new: () -> FormData }\n"
}

/// In Lua a host call gives its value at once.
fn translate(kind: &str) -> String {
    let inside = |wrapper: &str| kind.strip_prefix(wrapper)?.strip_suffix('>');
    match kind {
        _ if let Some(value) = inside("Promise<") => translate(value),
        _ if let Some(value) = inside("Record<string, ") => {
            format!("{{ [string]: {} }}", translate(value))
        }
        _ if kind.contains(" | ") => {
            kind.split(" | ").map(translate).collect::<Vec<_>>().join(" | ")
        }
        _ if let Some(item) = kind.strip_suffix("[]") => format!("{{ {} }}", translate(item)),
        "void" => "()".to_owned(),
        "null" => "nil".to_owned(),
        name => name.to_owned(),
    }
}

fn declaration(text: &str) -> String {
    match split(text) {
        (name, _, kind) if name.starts_with("...") => format!("...{}", translate(kind)),
        (name, is_optional, kind) => {
            format!("{name}: {}{}", translate(kind), if is_optional { "?" } else { "" })
        }
    }
}

fn signature(parameters: &[&str], returns: &str) -> String {
    let parameters: Vec<_> = parameters.iter().map(|parameter| declaration(parameter)).collect();
    // A function of the script's may also return nothing.
    format!(
        "({}) -> {}",
        parameters.join(", "),
        if returns == "any" { "...any".to_owned() } else { translate(returns) }
    )
}

fn fields(fields: &[(&str, &str)]) -> String {
    fields
        .iter()
        .map(|(field, meaning)| format!("\t--- {meaning}\n\t{},\n", declaration(field)))
        .collect()
}

fn members(namespace: &Namespace, indent: &str) -> String {
    let methods = namespace.functions.iter().map(|(name, it)| {
        format!(
            "{indent}--- {}\n{indent}{name}: {},\n",
            it.meaning,
            signature(it.parameters, it.returns)
        )
    });
    let children = namespace.children.iter().map(|(name, it)| {
        format!("{indent}{name}: {{\n{}{indent}}},\n", members(it, &format!("{indent}\t")))
    });
    methods.chain(children).collect()
}

#[cfg(all(test, feature = "lua"))]
mod tests {
    /// The engine's parser has no `declare`, but it reads the same types after `local`.
    #[test]
    fn the_types_are_valid_luau() {
        let text = super::definitions().replace("\ndeclare ", "\nlocal ");
        mlua::Lua::new().load(text).into_function().unwrap();
    }
}
