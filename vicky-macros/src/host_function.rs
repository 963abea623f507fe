//! `#[host_function]`: for `fn price`, generates `fn price_function()`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{ItemFn, LitStr, Path, ReturnType, Type, ext::IdentExt, parse::Parser, parse_quote};

use crate::{call::Call, options::doc_comment, parameter};

/// `script` is how generated code names `vicky-script`, unless the options say otherwise.
pub(crate) fn expand(
    mut script: Path,
    options: TokenStream,
    function: &mut ItemFn,
) -> syn::Result<TokenStream> {
    let parameters = parameter::take_annotated(&mut function.sig);
    let ItemFn { attrs, vis, sig, .. } = &*function;
    let ident = &sig.ident;
    let mut name = LitStr::new(&ident.unraw().to_string(), ident.span());
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("name") {
            name = meta.value()?.parse()?;
        } else if meta.path.is_ident("crate") {
            script = meta.value()?.parse()?;
        } else {
            return Err(meta.error("unknown option; use `name` or `crate`"));
        }
        Ok(())
    });
    parser.parse2(options)?;
    if !is_identifier(&name.value()) {
        let fix = "scripts write this name after a dot, so it takes only ASCII letters, digits and \
                   `_`; choose one with `name = \"…\"`";
        return Err(syn::Error::new(name.span(), fix));
    }
    if let Some(receiver) = sig.receiver() {
        let fix = "a host function cannot be a method; take a `State<T>` in place of `self`";
        return Err(syn::Error::new_spanned(receiver, fix));
    }

    let core: Path = parse_quote!(#script::__private::vicky_core);
    let call = Call::new(&core, sig, &parameters)?;
    let (inputs, body) = call.closure(
        |passed| quote!(#ident(#(#passed),*)),
        |value| quote_spanned!(value.span()=> #script::__private::to_json(#value)),
    );
    let (declarations, spec_calls) = (call.declarations(), call.spec_calls());
    let result_schema = match returned_type(&sig.output) {
        Some(ty) => quote!({
            #[allow(unused_imports)]
            use #script::__private::PlainType as _;
            #script::__private::ResultType::<#ty>(::core::marker::PhantomData).on_success().schema()
        }),
        None => quote!(::core::option::Option::None),
    };
    let description = doc_comment(attrs);
    let constructor = format_ident!("{}_function", ident.unraw());
    let doc = format!("`{}` as a function for scripts.", ident.unraw());
    Ok(quote! {
        #[doc = #doc]
        #vis fn #constructor() -> #script::HostFunction {
            #declarations
            #script::__private::typed_function(
                #core::ToolSpec::new(#name, #description) #spec_calls,
                #result_schema,
                move |#inputs| #body,
            )
        }
    })
}

/// The type that the function returns, unless that has no name.
fn returned_type(output: &ReturnType) -> Option<Type> {
    let ReturnType::Type(_, ty) = output else { return Some(parse_quote!(())) };
    let written = ty.to_token_stream().to_string();
    let mut words = written.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.all(|word| word != "impl").then(|| (**ty).clone())
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
