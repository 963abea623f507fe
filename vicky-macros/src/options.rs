//! What goes between the parentheses of `#[tool(...)]` and `#[tool_group(...)]`.

use proc_macro2::TokenStream;
use syn::{
    Attribute, Expr, ExprLit, Ident, Lit, LitInt, LitStr, Path, Token,
    meta::ParseNestedMeta,
    parse::{ParseStream, Parser},
};

#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) name: Option<LitStr>,
    pub(crate) description: Option<LitStr>,
    pub(crate) group: Option<LitStr>,
    pub(crate) fold: Option<LitStr>,
    pub(crate) assess: Option<Path>,
    /// A variant of `Egress`.
    pub(crate) egress: Option<Ident>,
    pub(crate) titles: Vec<Title>,
    pub(crate) admin: bool,
    pub(crate) risky: bool,
    pub(crate) alone: bool,
    pub(crate) timeout_ms: Option<u64>,
    /// How generated code names `vicky-core`.
    pub(crate) core: Path,
}

impl Options {
    pub(crate) fn new(core: Path) -> Self {
        Self {
            name: None,
            description: None,
            group: None,
            fold: None,
            assess: None,
            egress: None,
            titles: Vec::new(),
            admin: false,
            risky: false,
            alone: false,
            timeout_ms: None,
            core,
        }
    }

    /// Reads `tokens` on top of the options that are already set.
    pub(crate) fn parse(mut self, tokens: TokenStream) -> syn::Result<Self> {
        let parser = syn::meta::parser(|meta| {
            let key = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
            match key.as_str() {
                "name" => self.name = Some(meta.value()?.parse()?),
                "description" => self.description = Some(meta.value()?.parse()?),
                "group" => self.group = Some(meta.value()?.parse()?),
                "fold" => self.fold = Some(meta.value()?.parse()?),
                "assess" => self.assess = Some(function_path(meta.value()?)?),
                "role" => self.admin = is_admin(&meta.value()?.parse()?)?,
                "egress" => self.egress = Some(egress(&meta.value()?.parse()?)?),
                "title" => self.titles.push(title(&meta)?),
                "risky" => self.risky = true,
                "alone" => self.alone = true,
                "timeout_ms" => {
                    self.timeout_ms = Some(meta.value()?.parse::<LitInt>()?.base10_parse()?);
                }
                "crate" => self.core = meta.value()?.parse()?,
                _ => {
                    return Err(meta.error(
                        "unknown option; use `name`, `description`, `group`, `fold`, `role`, \
                         `risky`, `assess`, `egress`, `title`, `alone`, `timeout_ms` or `crate`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(self)
    }
}

fn function_path(input: ParseStream<'_>) -> syn::Result<Path> {
    let fix = "name a function without quotes, as in `assess = risk_of_call`";
    input.parse().map_err(|error| syn::Error::new(error.span(), fix))
}

fn egress(given: &LitStr) -> syn::Result<Ident> {
    let variant = match given.value().as_str() {
        "none" => "None",
        "to_addresses" => "ToAddresses",
        "as_address" => "AsAddress",
        "as_url" => "AsUrl",
        "to_fixed_hosts" => "ToFixedHosts",
        "anywhere" => "Anywhere",
        _ => {
            let fix = r#"use "none", "to_addresses", "as_address", "as_url", "to_fixed_hosts" or "anywhere""#;
            return Err(syn::Error::new(given.span(), fix));
        }
    };
    Ok(Ident::new(variant, given.span()))
}

/// What a request for approval calls a tool.
#[derive(Clone)]
pub(crate) enum Title {
    /// English and Chinese, perhaps after an action.
    Given(Vec<LitStr>),
    /// For Vicky's own tools: an action, and a text of the catalogue.
    Own(Option<LitStr>, syn::Path),
}

fn title(meta: &ParseNestedMeta<'_>) -> syn::Result<Title> {
    let fix = r#"write `title("ENGLISH", "CHINESE")` or `title("ACTION", "ENGLISH", "CHINESE")`"#;
    if !meta.input.peek(syn::token::Paren) {
        return Err(meta.error(fix));
    }
    let inner;
    syn::parenthesized!(inner in meta.input);
    let mut texts = Vec::new();
    while inner.peek(LitStr) {
        texts.push(inner.parse::<LitStr>()?);
        inner.parse::<Option<Token![,]>>()?;
    }
    match (texts.len(), inner.is_empty()) {
        (2 | 3, true) => Ok(Title::Given(texts)),
        (0 | 1, false) => Ok(Title::Own(texts.pop(), inner.parse()?)),
        _ => Err(meta.error(fix)),
    }
}

fn is_admin(role: &LitStr) -> syn::Result<bool> {
    match role.value().as_str() {
        "admin" => Ok(true),
        "member" => Ok(false),
        _ => Err(syn::Error::new(role.span(), "write `role = \"admin\"` or `role = \"member\"`")),
    }
}

/// The doc comment among `attributes`, without the space that follows each `///`.
pub(crate) fn doc_comment(attributes: &[Attribute]) -> String {
    let lines: Vec<String> = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"))
        .filter_map(|attribute| match &attribute.meta.require_name_value().ok()?.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        })
        .map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned())
        .collect();
    lines.join("\n").trim().to_owned()
}
