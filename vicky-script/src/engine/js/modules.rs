//! Lets `import` and `require` see the files that were compiled for the script, and nothing else.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use rquickjs::{
    Ctx, Exception, Function, IntoJs, Module, Object, Result, TypedArray, Value,
    loader::{ImportAttributes, Loader, Resolver},
    module::Declared,
};

use super::{
    compile::{Compiled, Form},
    evaluate,
    graph::Unit,
};
use crate::{
    Source,
    engine::{Shared, linking::Data},
    protocol::Import,
};

pub(super) struct Files {
    pub(super) source: Arc<Source>,
    pub(super) units: HashMap<String, Unit>,
    pub(super) links: HashMap<Import, std::result::Result<String, String>>,
}

impl Files {
    pub(super) fn code(&self, path: &str) -> Option<&Compiled> {
        if let Some(Unit::Code(compiled)) = self.units.get(path) { Some(compiled) } else { None }
    }

    /// Whether a file that is no CommonJS module, and no part of a package, calls `require`.
    pub(super) fn needs_global_require(&self) -> bool {
        self.links.keys().any(|import| self.is_global_require(import))
    }

    fn is_global_require(&self, import: &Import) -> bool {
        import.is_require
            && self.source.file(&import.importer).is_some()
            && self.code(&import.importer).is_some_and(|file| file.form != Form::CommonJs)
    }

    /// The path that an import leads to. With no importer, it is a call of the global `require`.
    pub(super) fn link(
        &self,
        ctx: &Ctx<'_>,
        importer: Option<String>,
        specifier: String,
        is_require: bool,
    ) -> Result<String> {
        let link = match importer {
            Some(importer) => {
                self.links.get(&Import { importer, specifier: specifier.clone(), is_require })
            }
            None => {
                let is_it = |import: &Import| {
                    import.specifier == specifier && self.is_global_require(import)
                };
                self.links.iter().find(|(import, _)| is_it(import)).map(|(_, link)| link)
            }
        };
        let unknown = || {
            Err(format!(
                "cannot find `{specifier}`: an import needs a name in quotes, and no variable"
            ))
        };
        link.cloned()
            .unwrap_or_else(unknown)
            .map_err(|reason| Exception::throw_message(ctx, &reason))
    }

    /// For the `require` in `common-js.js`: `{run}` for a CommonJS module, and `{data}` for a data file.
    pub(super) fn open<'js>(&self, ctx: Ctx<'js>, path: &str) -> Result<Object<'js>> {
        let (key, value): (_, Value<'js>) = match self.units.get(path) {
            Some(Unit::Code(file)) if file.form == Form::CommonJs => {
                ("run", evaluate(&ctx, path, &file.code)?)
            }
            Some(Unit::Data(Data::Json(text))) => ("data", ctx.json_parse(text.as_str())?),
            Some(Unit::Data(Data::Text(text))) => ("data", text.into_js(&ctx)?),
            Some(Unit::Data(Data::Bytes(bytes))) => {
                ("data", TypedArray::<u8>::new_copy(ctx.clone(), bytes)?.into_value())
            }
            _ => {
                return Err(Exception::throw_message(
                    &ctx,
                    &format!("{path} is an ES module; use `import` for it"),
                ));
            }
        };
        let opened = Object::new(ctx)?;
        opened.set(key, value)?;
        Ok(opened)
    }
}

#[derive(Clone)]
pub(super) struct Modules {
    pub(super) files: Rc<Files>,
    pub(super) shared: Rc<Shared>,
}

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if self.files.code(importer).is_none() && specifier == self.files.source.entry() {
            return Ok(specifier.to_owned());
        }
        self.files.link(ctx, Some(importer.to_owned()), specifier.to_owned(), false)
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        path: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js, Declared>> {
        let code = match self.files.code(path) {
            Some(file) if file.form == Form::Module => file.code.clone(),
            // Only running a CommonJS module tells which names it exports.
            _ => ctx
                .globals()
                .get::<_, Object<'js>>("__commonJs")?
                .get::<_, Function<'js>>("asModule")?
                .call((path,))?,
        };
        let module = Module::declare(ctx.clone(), path, code);
        // Each file is loaded once, so this cannot go on for ever.
        self.shared.clock.restart();
        module
    }
}
