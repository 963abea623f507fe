//! Generates the code that reads a call's arguments and runs the user's function. Tools and host
//! functions share it.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Ident, PatType, Path, ReturnType, Safety, Signature, spanned::Spanned};

use crate::parameter::{self, Parameter};

/// One function of the user's, with its parameters sorted out.
pub(crate) struct Call<'a> {
    core: &'a Path,
    signature: &'a Signature,
    parameters: Vec<Parameter>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        core: &'a Path,
        signature: &'a Signature,
        parameters: &[PatType],
    ) -> syn::Result<Self> {
        let Signature { generics, safety, .. } = signature;
        if !generics.params.is_empty() {
            let fix = "a tool cannot be generic; give each parameter a concrete type";
            return Err(syn::Error::new_spanned(generics, fix));
        }
        if let Safety::Unsafe(token) = safety {
            let fix = "a model cannot uphold safety conditions; wrap this in a safe function";
            return Err(syn::Error::new_spanned(token, fix));
        }
        let parameters = parameters
            .iter()
            .enumerate()
            .map(|(index, typed)| parameter::classify(typed, index, core));
        Ok(Self { core, signature, parameters: parameters.collect::<syn::Result<_>>()? })
    }

    /// Calls on a `ToolSpec` that declare the parameters, and the state which the function needs.
    pub(crate) fn spec_calls(&self) -> TokenStream {
        let core = self.core;
        let additions = self.parameters.iter().map(|parameter| &parameter.addition);
        let states = self.parameters.iter().filter_map(|parameter| parameter.state.as_ref());
        quote! {
            .with_parameters(#core::__private::Parameters::default() #(#additions)* .into_schema())
            #(.needing_state::<#states>())*
        }
    }

    /// The statements that must come before [`Self::spec_calls`] and [`Self::closure`].
    pub(crate) fn declarations(&self) -> TokenStream {
        let core = self.core;
        let declarations = self.parameters.iter().map(|parameter| &parameter.declaration);
        quote! {
            #[allow(unused_imports)]
            use #core::__private::{
                PlainValue as _, WithBoxedCauses as _, WithCauses as _, WithoutCauses as _,
            };
            #(#declarations)*
        }
    }

    /// A closure's parameters for the context and the arguments, and its body, which is a future.
    ///
    /// `invoke` gets the arguments and names the function. `convert` gets the variable that holds the
    /// function's value, and gives an expression that turns it into a `Result`.
    pub(crate) fn closure(
        &self,
        invoke: impl FnOnce(Vec<&TokenStream>) -> TokenStream,
        convert: impl FnOnce(&Ident) -> TokenStream,
    ) -> (TokenStream, TokenStream) {
        let core = self.core;
        let returned_at = match &self.signature.output {
            ReturnType::Type(_, ty) => ty.span(),
            ReturnType::Default => self.signature.ident.span(),
        };
        let variable = |name| Ident::new(name, returned_at);
        let (value, error) = (variable("__value"), variable("__error"));
        let converted = convert(&value);
        let call = invoke(self.parameters.iter().map(|parameter| &parameter.passed).collect());
        let wait = self.signature.asyncness.map(|_| quote!(.await));
        let described =
            quote_spanned!(returned_at=> (&&&#core::__private::Failure(#error)).describe());
        let outcome = quote! {
            match #core::__private::Returned(#call #wait).into_result() {
                ::core::result::Result::Ok(#value) => #converted,
                #[allow(clippy::needless_borrow)]
                ::core::result::Result::Err(#error) => ::core::result::Result::Err(#described),
            }
        };
        let body = match wait {
            Some(_) => quote!(async move { #outcome }),
            None => quote!(#core::__private::off_the_workers(move || #outcome)),
        };
        let (context, arguments) = parameter::variables();
        (quote!(#context: #core::ToolContext, mut #arguments: #core::serde_json::Value), body)
    }
}
