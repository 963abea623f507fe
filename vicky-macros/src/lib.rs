//! The macros `#[tool]`, `#[tool_group]` and `#[host_function]`. Use them through `vicky-core`,
//! `vicky-script` or `vicky-bot`, which document them.
//!
//! Generated code must name the crate that the user depends on. So each macro has a twin whose name
//! starts with `bot_`, which `vicky-bot` exports under the usual name.

mod call;
mod expand;
mod group;
mod host_function;
mod options;
mod parameter;

use proc_macro::TokenStream;
use syn::{Item, Path, parse_macro_input, parse_quote};

use crate::options::Options;

/// Turns a function into a tool.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_tool(parse_quote!(::vicky_core), options, item)
}

/// Turns a function into a tool.
#[proc_macro_attribute]
pub fn bot_tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_tool(parse_quote!(::vicky), options, item)
}

/// Turns the `#[tool]` methods of an impl block into a group of tools that share its state.
#[proc_macro_attribute]
pub fn tool_group(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_group(parse_quote!(::vicky_core), options, item)
}

/// Turns the `#[tool]` methods of an impl block into a group of tools that share its state.
#[proc_macro_attribute]
pub fn bot_tool_group(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_group(parse_quote!(::vicky), options, item)
}

/// Turns a function into one that scripts can call.
#[proc_macro_attribute]
pub fn host_function(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_host_function(parse_quote!(::vicky_script), options, item)
}

/// Turns a function into one that scripts can call.
#[proc_macro_attribute]
pub fn bot_host_function(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_host_function(parse_quote!(::vicky::script), options, item)
}

fn expand_tool(core: Path, options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    let generated = match &mut item {
        Item::Fn(function) => expand::free_function(Options::new(core), options.into(), function),
        Item::Impl(block) => Err(syn::Error::new_spanned(
            block.impl_token,
            "put `#[tool_group]` on the impl block and `#[tool]` on its methods",
        )),
        other => Err(syn::Error::new_spanned(other, "`#[tool]` goes on a function")),
    };
    beside(&item, generated)
}

fn expand_group(core: Path, options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    let generated = match &mut item {
        Item::Impl(block) => group::expand(Options::new(core), options.into(), block),
        other => Err(syn::Error::new_spanned(other, "`#[tool_group]` goes on an impl block")),
    };
    beside(&item, generated)
}

fn expand_host_function(script: Path, options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    let generated = match &mut item {
        Item::Fn(function) => host_function::expand(script, options.into(), function),
        other => Err(syn::Error::new_spanned(other, "`#[host_function]` goes on a function")),
    };
    beside(&item, generated)
}

/// Keeps the user's item even after an error, so that one mistake gives one message.
fn beside(item: &Item, generated: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    let generated = generated.unwrap_or_else(syn::Error::into_compile_error);
    quote::quote!(#item #generated).into()
}
