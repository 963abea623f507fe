//! Sorts a tool's parameters into those the model fills and those the context supplies.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, Expr, ExprLit, FnArg, GenericArgument, Ident, Lit, Pat, PatType, Path,
    PathArguments, Signature, Type, ext::IdentExt, parse_quote, spanned::Spanned,
};

use crate::options::doc_comment;

/// The pieces of generated code that one parameter needs.
#[derive(Default)]
pub(crate) struct Parameter {
    /// If the caller fills it, the statements that declare a variable which describes it.
    pub(crate) declaration: TokenStream,
    /// If the caller fills it, the call that adds it to the schema.
    pub(crate) addition: TokenStream,
    /// The `T` of a `State<T>`.
    pub(crate) state: Option<Type>,
    /// The expression that is passed to the user's function.
    pub(crate) passed: TokenStream,
}

/// The names of the generated closure's variables, out of reach of the user's expressions.
pub(crate) fn variables() -> (Ident, Ident) {
    (Ident::new("_context", Span::mixed_site()), Ident::new("_arguments", Span::mixed_site()))
}

/// Removes the attributes that rustc refuses on a parameter, and returns the parameters with them.
pub(crate) fn take_annotated(signature: &mut Signature) -> Vec<PatType> {
    let mut annotated = Vec::new();
    for input in &mut signature.inputs {
        if let FnArg::Typed(typed) = input {
            annotated.push(typed.clone());
            typed.attrs.retain(|attribute| {
                !attribute.path().is_ident("doc") && !attribute.path().is_ident("param")
            });
        }
    }
    annotated
}

pub(crate) fn classify(typed: &PatType, index: usize, core: &Path) -> syn::Result<Parameter> {
    let (context, _) = variables();
    let injected = |passed: TokenStream, state: Option<&Type>| {
        if let Some(param) = typed.attrs.iter().find(|a| a.path().is_ident("param")) {
            let fix = "this parameter comes from the context, not the model; remove `#[param]`";
            return Err(syn::Error::new_spanned(param, fix));
        }
        Ok(Parameter { passed, state: state.cloned(), ..Parameter::default() })
    };
    let borrowed = |ty: &Type| quote_spanned!(ty.span()=> <#ty as #core::FromContext>::from_context(&#context));
    match ungrouped(&typed.ty) {
        Type::Reference(reference) if reference.mutability.is_some() => {
            let fix = "a tool cannot take `&mut`; take the value, or keep state behind a `Mutex`";
            Err(syn::Error::new_spanned(reference, fix))
        }
        ty if let Some(state) = type_argument(ty, "State") => {
            injected(quote!(#context.state::<#state>()?), Some(state))
        }
        Type::Reference(reference) if let Some(state) = type_argument(&reference.elem, "State") => {
            injected(quote!(&#context.state::<#state>()?), Some(state))
        }
        ty if let Some(owned) = owned_form(ty) => {
            argument(typed, index, &owned, core, |value| quote!(&#value))
        }
        ty if let Some(owned) = type_argument(ty, "Option").and_then(owned_form) => {
            let optional = parse_quote!(::core::option::Option<#owned>);
            argument(typed, index, &optional, core, |value| quote!(#value.as_deref()))
        }
        Type::Reference(reference) => injected(borrowed(&reference.elem), None),
        // A macro cannot resolve types. An alias of one of these fails to compile instead of
        // reaching the model, because none of them has a schema.
        ty if CONTEXT_TYPES.iter().any(|name| is_named(ty, name)) => {
            let borrowed = borrowed(ty);
            injected(quote!(::core::clone::Clone::clone(#borrowed)), None)
        }
        Type::ImplTrait(opaque) => {
            let fix = "a tool's schema needs a concrete type; replace `impl Trait` with one";
            Err(syn::Error::new_spanned(opaque, fix))
        }
        ty => argument(typed, index, ty, core, |value| value),
    }
}

const CONTEXT_TYPES: [&str; 4] = ["ToolContext", "UserId", "ConversationId", "Speaker"];

/// The type into which an argument is read for a parameter that is a `&str` or a slice.
fn owned_form(ty: &Type) -> Option<Type> {
    let Type::Reference(reference) = ungrouped(ty) else { return None };
    match ungrouped(&reference.elem) {
        _ if reference.mutability.is_some() => None,
        Type::Slice(slice) => {
            let item = &slice.elem;
            Some(parse_quote!(::std::vec::Vec<#item>))
        }
        other => is_named(other, "str").then(|| parse_quote!(::std::string::String)),
    }
}

fn has_reference(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Punct(mark) => mark.as_char() == '&',
        TokenTree::Group(group) => has_reference(group.stream()),
        _ => false,
    })
}

/// A parameter that the caller fills with a `ty`. `pass` turns that value into the function's argument.
fn argument(
    typed: &PatType,
    index: usize,
    ty: &Type,
    core: &Path,
    pass: impl FnOnce(TokenStream) -> TokenStream,
) -> syn::Result<Parameter> {
    if has_reference(ty.to_token_stream()) {
        let fix =
            "an argument cannot hold a reference; write `String` for `&str`, and `T` for `&T`";
        return Err(syn::Error::new_spanned(&typed.ty, fix));
    }
    let Pat::Ident(pattern) = &*typed.pat else {
        let fix = "the model needs a name for this parameter; write `name: Type`";
        return Err(syn::Error::new_spanned(&typed.pat, fix));
    };
    let Param { default, name } = Param::parse(&typed.attrs)?;
    let name = name.unwrap_or_else(|| pattern.ident.unraw().to_string());
    let description = doc_comment(&typed.attrs);
    let variable = format_ident!("_parameter_{index}", span = Span::mixed_site());
    let function = format_ident!("__default_{index}");
    let none = quote!(::core::option::Option::None);
    let (default_fn, default, default_json) = match default.map(default_value) {
        Some(value) => (
            quote!(fn #function() -> #ty { #value }),
            quote!(::core::option::Option::Some(#function)),
            quote!(#core::__private::Returned(#function()).as_json()),
        ),
        None => (TokenStream::new(), none.clone(), none),
    };
    let (_, arguments) = variables();
    Ok(Parameter {
        declaration: quote! {
            #default_fn
            let #variable = #core::__private::parameter::<#ty>(#name, #description, #default);
        },
        addition: quote!(.with(#variable, #default_json)),
        state: None,
        passed: pass(quote!(#variable.take_from(&mut #arguments)?)),
    })
}

/// A string literal also serves as the default of a `String`.
fn default_value(given: Expr) -> TokenStream {
    match given {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
            quote_spanned!(text.span()=> ::core::convert::From::from(#text))
        }
        other => quote!(#other),
    }
}

/// The contents of `#[param(...)]`.
#[derive(Default)]
struct Param {
    default: Option<Expr>,
    name: Option<String>,
}

impl Param {
    fn parse(attributes: &[Attribute]) -> syn::Result<Self> {
        let mut param = Self::default();
        for attribute in attributes.iter().filter(|a| a.path().is_ident("param")) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("default") {
                    param.default = Some(match meta.input.peek(syn::Token![=]) {
                        true => meta.value()?.parse()?,
                        false => parse_quote!(::core::default::Default::default()),
                    });
                } else if meta.path.is_ident("name") {
                    param.name = Some(meta.value()?.parse::<syn::LitStr>()?.value());
                } else {
                    return Err(meta.error(
                        "unknown option; use `default = VALUE` or `name = \"…\"`, \
                         and a doc comment for the description",
                    ));
                }
                Ok(())
            })?;
        }
        Ok(param)
    }
}

/// A type that went through `macro_rules!` arrives in invisible brackets.
fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        other => other,
    }
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ungrouped(ty), Type::Path(path)
        if path.path.segments.last().is_some_and(|segment| segment.ident == name))
}

/// The `T` of a type that is written `name<T>`.
fn type_argument<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|segment| segment.ident == name)?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    match Vec::from_iter(&generics.args).as_slice() {
        [GenericArgument::Type(only)] => Some(only),
        _ => None,
    }
}
