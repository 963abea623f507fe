//! Generates the code for one tool. Behaviour lives in `vicky-core`; this only describes and calls.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, ItemFn, PatType, ReturnType, Safety, Signature, ext::IdentExt, spanned::Spanned,
};

use crate::{
    options::{Options, Title, doc_comment},
    parameter::{self, Parameter},
};

const MAX_NAME_LENGTH: usize = 64;

/// For `fn roll`, generates `fn roll_tool()` and enters it in the list of annotated tools.
pub(crate) fn free_function(
    options: TokenStream,
    function: &mut ItemFn,
) -> syn::Result<TokenStream> {
    let parameters = parameter::take_annotated(&mut function.sig);
    let options = Options::default().parse(options)?;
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
    let core = options.core();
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
    /// An expression of type `Arc<dyn Tool>`. `call` gets the arguments and names the function.
    pub(crate) fn tool(
        &self,
        state: &TokenStream,
        call: impl FnOnce(Vec<&TokenStream>) -> TokenStream,
    ) -> syn::Result<TokenStream> {
        self.check_signature()?;
        let core = self.options.core();
        let spec = self.spec()?;
        let assess = match &self.options.assess {
            Some(function) => {
                let boxed = quote_spanned!(function.span()=> ::std::boxed::Box::new(#function));
                quote!(::core::option::Option::Some(#boxed))
            }
            None => quote!(::core::option::Option::None),
        };
        let parameters: Vec<Parameter> = self
            .parameters
            .iter()
            .map(|typed| parameter::classify(typed, &core))
            .collect::<syn::Result<_>>()?;
        let fields = parameters.iter().map(|parameter| &parameter.field);
        let defaults = parameters.iter().map(|parameter| &parameter.default_fn);
        let call = call(parameters.iter().map(|parameter| &parameter.passed).collect());

        let returned_at = match &self.signature.output {
            ReturnType::Type(_, ty) => ty.span(),
            ReturnType::Default => self.signature.ident.span(),
        };
        let settle = |value: TokenStream| quote_spanned!(returned_at=> #core::__private::Returned(#value).settle());
        let body = if self.signature.asyncness.is_some() {
            let settled = settle(quote!(#call.await));
            quote!(async move { #settled })
        } else {
            let settled = settle(call);
            quote!(#core::__private::off_the_workers(move || #settled))
        };

        let (context, arguments) = parameter::variables();
        let state_variable = state_variable();
        let private = quote!(#core::__private).to_string().replace(' ', "");
        let (serde, schemars) = (format!("{private}::serde"), format!("{private}::schemars"));
        Ok(quote!({
            #[allow(unused_imports)]
            use #core::__private::SettlePlain as _;
            #[derive(#core::__private::serde::Deserialize, #core::__private::schemars::JsonSchema)]
            #[serde(crate = #serde)]
            #[schemars(crate = #schemars)]
            struct __Arguments { #(#fields)* }
            #(#defaults)*
            #core::__private::typed_tool(
                #spec,
                #assess,
                #state,
                |#state_variable, #context: #core::ToolContext, #arguments: __Arguments| #body,
            )
        }))
    }

    fn check_signature(&self) -> syn::Result<()> {
        let Signature { generics, safety, .. } = self.signature;
        if !generics.params.is_empty() {
            let fix = "a tool cannot be generic; give each parameter a concrete type";
            return Err(syn::Error::new_spanned(generics, fix));
        }
        if let Safety::Unsafe(token) = safety {
            let fix = "a model cannot uphold safety conditions; wrap this in a safe function";
            return Err(syn::Error::new_spanned(token, fix));
        }
        Ok(())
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
        let core = self.options.core();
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
