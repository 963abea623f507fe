//! `#[tool_group]`: implements `ToolGroup` from the `#[tool]` methods of an impl block.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, ImplItem, ImplItemFn, ItemImpl, Meta, PatType, ReceiverKind};

use crate::{
    expand::{Source, state_variable},
    options::Options,
    parameter,
};

/// A method that carried `#[tool]`, with the annotations that were taken off it.
struct Marked<'a> {
    method: &'a ImplItemFn,
    attribute: Attribute,
    parameters: Vec<PatType>,
}

pub(crate) fn expand(
    defaults: Options,
    options: TokenStream,
    block: &mut ItemImpl,
) -> syn::Result<TokenStream> {
    let ItemImpl { items, generics, self_ty, .. } = block;
    let marked: Vec<Marked<'_>> = items.iter_mut().filter_map(unmark).collect();
    if marked.is_empty() {
        let fix = "this group has no tools; put `#[tool]` on at least one method";
        return Err(syn::Error::new_spanned(self_ty, fix));
    }

    // The group's options are each method's defaults, and its name is their `group`.
    let mut shared = defaults.parse(options)?;
    shared.group = shared.name.take().or(shared.group);
    if let Some(description) = &shared.description {
        let fix = "describe each tool in the doc comment of its method";
        return Err(syn::Error::new_spanned(description, fix));
    }

    let mut names = Vec::new();
    let mut tools = Vec::new();
    for Marked { method, attribute, parameters } in marked {
        let own = match attribute.meta {
            Meta::Path(_) => TokenStream::new(),
            other => other.require_list()?.tokens.clone(),
        };
        let options = shared.clone().parse(own)?;
        let source = Source {
            options: &options,
            attributes: &method.attrs,
            signature: &method.sig,
            parameters,
        };
        let (name, span) = source.name()?;
        if names.contains(&name) {
            let fix = format!("this group already has a tool `{name}`; choose another name");
            return Err(syn::Error::new(span, fix));
        }
        names.push(name);

        let receiver = receiver(method)?;
        let function = &method.sig.ident;
        let tool = source.tool(
            &quote!(::std::sync::Arc::clone(&self)),
            |passed| quote!(Self::#function(#receiver #(#passed),*)),
        )?;
        let conditions = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        tools.push(quote!(#(#conditions)* #tool));
    }

    let core = &shared.core;
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    Ok(quote! {
        impl #impl_generics #core::ToolGroup for #self_ty #where_clause {
            fn tools(
                self: ::std::sync::Arc<Self>,
            ) -> ::std::vec::Vec<::std::sync::Arc<dyn #core::Tool>> {
                ::std::vec![#(#tools),*]
            }
        }
    })
}

fn unmark(item: &mut ImplItem) -> Option<Marked<'_>> {
    let ImplItem::Fn(method) = item else { return None };
    let position = method.attrs.iter().position(|attribute| {
        attribute.path().segments.last().is_some_and(|segment| segment.ident == "tool")
    })?;
    let attribute = method.attrs.remove(position);
    let parameters = parameter::take_annotated(&mut method.sig);
    Some(Marked { method, attribute, parameters })
}

/// The first argument of the call, with its comma; nothing for an associated function.
fn receiver(method: &ImplItemFn) -> syn::Result<TokenStream> {
    let state = state_variable();
    match method.sig.receiver() {
        None => Ok(TokenStream::new()),
        Some(receiver) if matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) => {
            Ok(quote!(&#state,))
        }
        Some(receiver) => Err(syn::Error::new_spanned(
            receiver,
            "calls run concurrently, so a tool takes `&self`; keep changing state behind a `Mutex`",
        )),
    }
}
