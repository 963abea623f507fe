//! Generates the code for one tool. Behaviour lives in `vicky-core`; this only describes and calls.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, ItemFn, PatType, Signature, ext::IdentExt, spanned::Spanned};

use crate::{
    call::Call,
    options::{Options, Title, doc_comment},
    parameter,
};

const MAX_NAME_LENGTH: usize = 64;

/// For `fn roll`, generates `fn roll_tool()` and enters it in the list of annotated tools.
pub(crate) fn free_function(
    defaults: Options,
    options: TokenStream,
    function: &mut ItemFn,
) -> syn::Result<TokenStream> {
    let parameters = parameter::take_annotated(&mut function.sig);
    let options = defaults.parse(options)?;
    if let Some(receiver) = function.sig.receiver() {
        let fix = "a method is a tool only in a group; put `#[tool_group]` on its impl block";
        return Err(syn::Error::new_spanned(receiver, fix));
    }
    let ItemFn { attrs, vis, sig, .. } = &*function;
    let source = Source { options: &options, attributes: attrs, signature: sig, parameters };
    let tool = source.tool(&quote!(()), |passed| {
        let function = &sig.ident;
        quote!(#function(#(#passed),*))
    })?;
    let core = &options.core;
    let constructor = format_ident!("{}_tool", sig.ident.unraw());
    let doc = format!("`{}` as a tool.", sig.ident.unraw());
    Ok(quote! {
        #[doc = #doc]
        #vis fn #constructor() -> ::std::sync::Arc<dyn #core::Tool> {
            #tool
        }
        const _: () = {
            #[#core::__private::linkme::distributed_slice(#core::__private::ANNOTATED)]
            #[linkme(crate = #core::__private::linkme)]
            static ANNOTATED: fn() -> ::std::sync::Arc<dyn #core::Tool> = #constructor;
        };
    })
}

/// The variable that holds a group's state inside the generated closure.
pub(crate) fn state_variable() -> syn::Ident {
    syn::Ident::new("_state", Span::mixed_site())
}

/// What the user wrote for one tool.
pub(crate) struct Source<'a> {
    pub(crate) options: &'a Options,
    pub(crate) attributes: &'a [Attribute],
    pub(crate) signature: &'a Signature,
    pub(crate) parameters: Vec<PatType>,
}

impl Source<'_> {
    /// An expression of type `Arc<dyn Tool>`. `invoke` gets the arguments and names the function.
    pub(crate) fn tool(
        &self,
        state: &TokenStream,
        invoke: impl FnOnce(Vec<&TokenStream>) -> TokenStream,
    ) -> syn::Result<TokenStream> {
        let core = &self.options.core;
        let call = Call::new(core, self.signature, &self.parameters)?;
        let spec = self.spec()?;
        let assess = match &self.options.assess {
            Some(function) => {
                let boxed = quote_spanned!(function.span()=> ::std::boxed::Box::new(#function));
                quote!(::core::option::Option::Some(#boxed))
            }
            None => quote!(::core::option::Option::None),
        };
        let (inputs, body) = call.closure(
            invoke,
            |value| quote_spanned!(value.span()=> #core::__private::Returned(#value).convert()),
        );
        let (declarations, spec_calls, state_variable) =
            (call.declarations(), call.spec_calls(), state_variable());
        Ok(quote!({
            #declarations
            #core::__private::typed_tool(
                #spec #spec_calls,
                #assess,
                #state,
                move |#state_variable, #inputs| #body,
            )
        }))
    }

    pub(crate) fn name(&self) -> syn::Result<(String, Span)> {
        let (name, span) = match &self.options.name {
            Some(name) => (name.value(), name.span()),
            None => (self.signature.ident.unraw().to_string(), self.signature.ident.span()),
        };
        let legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if name.is_empty() || name.len() > MAX_NAME_LENGTH || !name.chars().all(legal) {
            let fix = "model providers accept only 1 to 64 ASCII letters, digits, `_` and `-` \
                       in a tool's name; choose one with `name = \"…\"`";
            return Err(syn::Error::new(span, fix));
        }
        Ok((name, span))
    }

    fn spec(&self) -> syn::Result<TokenStream> {
        let Options { description, group, fold, admin, risky, alone, timeout_ms, .. } =
            self.options;
        let core = &self.options.core;
        let (name, _) = self.name()?;
        let description =
            description.as_ref().map_or_else(|| doc_comment(self.attributes), |text| text.value());
        if description.is_empty() {
            let fix = "the model needs to know what this tool does; add a `///` doc comment";
            return Err(syn::Error::new_spanned(&self.signature.ident, fix));
        }
        let mut spec = quote!(#core::ToolSpec::new(#name, #description));
        group.as_ref().map(|group| quote!(.in_group(#group))).to_tokens(&mut spec);
        fold.as_ref().map(|fold| quote!(.folded_into(#fold))).to_tokens(&mut spec);
        admin.then(|| quote!(.with_role(#core::Role::Admin))).to_tokens(&mut spec);
        risky.then(|| quote!(.risky())).to_tokens(&mut spec);
        alone.then(|| quote!(.alone())).to_tokens(&mut spec);
        if let Some(egress) = &self.options.egress {
            spec.extend(quote!(.with_egress(#core::Egress::#egress)));
        }
        for title in &self.options.titles {
            spec.extend(match title {
                Title::Given(texts) if texts.len() == 2 => quote!(.with_title(#(#texts),*)),
                Title::Given(texts) => quote!(.with_action_title(#(#texts),*)),
                Title::Own(Some(action), text) => quote!(.with_own_title(Some(#action), #text)),
                Title::Own(None, text) => quote!(.with_own_title(None, #text)),
            });
        }
        timeout_ms
            .map(|ms| quote!(.with_timeout(::core::time::Duration::from_millis(#ms))))
            .to_tokens(&mut spec);
        Ok(spec)
    }
}
