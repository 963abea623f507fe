//! Turns one JS or TS file into code for QuickJS, and remembers which line was which.

use std::thread;

use oxc::{
    allocator::Allocator,
    ast::ast::{Argument, CallExpression, Expression, ImportExpression, Program, Statement},
    ast_visit::{Visit, walk},
    diagnostics::Diagnostics,
    parser::{ParseOptions, Parser},
    semantic::{Scoping, SemanticBuilder},
    span::{SourceType, Span},
};

use super::delays;
use crate::{
    ScriptError, ScriptErrorKind, Source, api::EXPORTS, protocol::Import, settings::raised_by,
};

/// oxc recurses without a limit, and almost any byte can open a level. Stack that is never
/// touched costs no memory.
const STACK_PER_SOURCE_BYTE: usize = if cfg!(debug_assertions) { 8192 } else { 1024 };
const BASE_STACK: usize = 8 << 20;

/// Bundlers put this in, and many packages have no other need of Node.
const NODE_ENV: (&str, &str) = ("process.env.NODE_ENV", "\"production\"");
/// `settings` has to be read before the file's end, if the top level uses `vicky.config`.
const SETTINGS_READER: &str = "function __settings() { return settings; }";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// An entry with no `import` or `export`. It is not strict.
    Script,
    Module,
    /// Its code is a function of `exports`, `require`, `module` and `global`.
    CommonJs,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum How {
    /// At the top of a file, so it must work.
    Statement,
    /// By a call, which may never be reached.
    Call,
}

pub(super) struct Compiled {
    pub(super) code: String,
    pub(super) form: Form,
    /// For each line of `code`, the line as written. Empty if they are the same.
    lines: Vec<u32>,
    /// Each with its line.
    pub(super) imports: Vec<(Import, u32, How)>,
}

impl Compiled {
    pub(super) fn written_line(&self, line: u32) -> u32 {
        let earlier = self.lines.iter().take(line as usize);
        earlier.copied().rfind(|written| *written != 0).unwrap_or(line)
    }
}

/// Runs `work` on a thread whose stack is large enough for oxc to read a file of `bytes`.
pub(super) fn with_large_stack<T: Send>(
    entry: &str,
    bytes: usize,
    work: impl FnOnce() -> Result<T, ScriptError> + Send,
) -> Result<T, ScriptError> {
    let stack = BASE_STACK + bytes * STACK_PER_SOURCE_BYTE;
    let fault = |reason: String| ScriptError::new(ScriptErrorKind::Limit, entry, reason);
    thread::scope(|scope| {
        let compiler = thread::Builder::new().stack_size(stack).spawn_scoped(scope, work);
        let compiler = compiler.map_err(|error| {
            fault(format!("the system has no thread or memory left to compile it: {error}"))
        })?;
        compiler.join().map_err(|_| fault("the compiler failed on it".to_owned()))?
    })
}

#[derive(Clone, Copy)]
pub(super) struct File<'a> {
    pub(super) source: &'a Source,
    pub(super) path: &'a str,
    pub(super) text: &'a str,
}

impl File<'_> {
    fn error(&self, line: u32, message: impl std::fmt::Display) -> ScriptError {
        ScriptError::new(ScriptErrorKind::Syntax, self.path, message).at(line, self.source)
    }

    /// Counts brackets in strings and comments too, which is close enough for a limit.
    fn check_nesting(&self, limit: usize) -> Result<(), ScriptError> {
        let mut depth = 0usize;
        for (line, text) in (1..).zip(self.text.lines()) {
            for byte in text.bytes() {
                match byte {
                    b'(' | b'[' | b'{' if depth >= limit => {
                        let key = raised_by(self.source.name(), "nesting");
                        return Err(self
                            .error(line, format!("brackets are nested over {limit} deep; {key}")));
                    }
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn check(&self, program: &Program<'_>, diagnostics: &Diagnostics) -> Result<(), ScriptError> {
        let Some(error) = diagnostics.errors().next() else { return Ok(()) };
        let label = error.labels.iter().find(|label| label.primary()).or(error.labels.last());
        let line = line_at(program.source_text, label.map_or(0, |label| label.offset()));
        Err(self.error(line, format!("SyntaxError: {}", error.message)))
    }

    pub(super) fn compile(&self, max_nesting: usize) -> Result<Compiled, ScriptError> {
        if self.path.contains("/node_modules/") {
            return File { text: &self.text.replace(NODE_ENV.0, NODE_ENV.1), ..*self }
                .compile_package();
        }
        self.check_nesting(max_nesting)?;
        self.compile_own()
    }

    /// A package's file is parsed only to learn its form and its imports.
    fn compile_package(&self) -> Result<Compiled, ScriptError> {
        let allocator = Allocator::default();
        let kind =
            if self.path.ends_with(".mjs") { SourceType::mjs() } else { SourceType::unambiguous() };
        let options =
            ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
        let parsed = Parser::new(&allocator, self.text, kind).with_options(options).parse();
        self.check(&parsed.program, &parsed.diagnostics)?;
        let form =
            if parsed.program.source_type.is_module() { Form::Module } else { Form::CommonJs };
        Ok(self.compiled(&parsed.program, form, self.text.to_owned(), Vec::new()))
    }

    fn compile_own(&self) -> Result<Compiled, ScriptError> {
        let is_entry = self.path == self.source.entry();
        let is_typescript =
            match self.path.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
                "ts" | "mts" | "cts" => true,
                "lua" => return Err(self.error(1, "JavaScript cannot import Lua")),
                _ => false,
            };
        let may_be_common_js =
            ["module.exports", "exports.", "require("].iter().any(|it| self.text.contains(it));
        let kind = if is_entry || may_be_common_js {
            SourceType::unambiguous()
        } else {
            SourceType::mjs()
        };
        let allocator = Allocator::default();
        let parsed =
            Parser::new(&allocator, self.text, kind.with_typescript(is_typescript)).parse();
        let mut program = parsed.program;
        self.check(&program, &parsed.diagnostics)?;
        let semantic =
            SemanticBuilder::new_compiler().with_enum_eval(true).with_check_syntax_error(true);
        let semantic = semantic.build(&program);
        self.check(&program, &semantic.diagnostics)?;
        let scoping = semantic.semantic.into_scoping();
        let at_offset = |(offset, message)| self.error(line_at(self.text, offset), message);
        if let Some(text) = delays::await_delays(&program).map_err(at_offset)? {
            return File { text: &text, ..*self }.compile_own();
        }

        let (code, lines) = if is_typescript {
            self.without_types(&allocator, &mut program, scoping)?
        } else {
            (self.text.to_owned(), Vec::new())
        };
        let form = match (program.source_type.is_module(), is_entry) {
            (true, _) => Form::Module,
            (false, true) => Form::Script,
            (false, false) => Form::CommonJs,
        };
        Ok(self.compiled(&program, form, code, lines))
    }

    /// Gives the program as JavaScript, and for each line of that the line as written.
    #[cfg(feature = "ts")]
    fn without_types<'a>(
        &self,
        allocator: &'a Allocator,
        program: &mut Program<'a>,
        scoping: Scoping,
    ) -> Result<(String, Vec<u32>), ScriptError> {
        use oxc::transformer::{TransformOptions, Transformer};

        let transformer =
            Transformer::new(allocator, self.path.as_ref(), &TransformOptions::default());
        let transformed = transformer.build_with_scoping(scoping, program);
        self.check(program, &transformed.diagnostics)?;
        Ok(generate(program, self.path))
    }

    #[cfg(not(feature = "ts"))]
    fn without_types(
        &self,
        _: &Allocator,
        _: &mut Program<'_>,
        _: Scoping,
    ) -> Result<(String, Vec<u32>), ScriptError> {
        Err(crate::engine::not_built_in(self.path, crate::ScriptLanguage::TypeScript))
    }

    /// Nothing that is put around the code moves a line.
    fn compiled(
        &self,
        program: &Program<'_>,
        form: Form,
        code: String,
        lines: Vec<u32>,
    ) -> Compiled {
        let code = code.strip_prefix("#!").map_or_else(|| code.clone(), |rest| format!("//{rest}"));
        let code = match form {
            Form::CommonJs => {
                format!("(function (exports, require, module, global) {{ {code}\n}})")
            }
            Form::Script => format!("{code}{}", footer()),
            Form::Module if self.path == self.source.entry() => {
                format!("globalThis.__settings = __settings; {code}{}", footer())
            }
            Form::Module => code,
        };
        let mut calls = ImportCalls(Vec::new());
        calls.visit_program(program);
        let statements = import_statements(program)
            .map(|(name, span)| (name.to_owned(), span, false, How::Statement));
        let calls =
            calls.0.into_iter().map(|(name, span, is_require)| (name, span, is_require, How::Call));
        let imports = statements.chain(calls).map(|(specifier, span, is_require, how)| {
            let line = if how == How::Statement { line_at(self.text, span.start) } else { 0 };
            (Import { importer: self.path.to_owned(), specifier, is_require }, line, how)
        });
        Compiled { code, form, lines, imports: imports.collect() }
    }
}

/// The calls of `require` and `import` whose argument is a string, each with whether it is `require`.
struct ImportCalls(Vec<(String, Span, bool)>);

impl<'a> Visit<'a> for ImportCalls {
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if call.callee.is_specific_id("require")
            && let [Argument::StringLiteral(name)] = &call.arguments[..]
        {
            self.0.push((name.value.to_string(), name.span, true));
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        if let Expression::StringLiteral(name) = &import.source {
            self.0.push((name.value.to_string(), name.span, false));
        }
        walk::walk_import_expression(self, import);
    }
}

pub(super) fn line_at(text: &str, offset: u32) -> u32 {
    // An error at the very end belongs to the last line that has text.
    let before = text.trim_end().bytes().take(offset as usize);
    1 + before.filter(|byte| *byte == b'\n').count() as u32
}

#[cfg(feature = "ts")]
fn generate(program: &Program<'_>, path: &str) -> (String, Vec<u32>) {
    use oxc::codegen::{Codegen, CodegenOptions};

    let options =
        CodegenOptions { source_map_path: Some(path.into()), ..CodegenOptions::default() };
    let generated = Codegen::new().with_options(options).build(program);
    let mut lines = vec![0; generated.code.lines().count()];
    for token in generated.map.iter().flat_map(|map| map.get_tokens()) {
        if let Some(line @ 0) = lines.get_mut(token.get_dst_line() as usize) {
            *line = token.get_src_line() + 1;
        }
    }
    (generated.code, lines)
}

fn import_statements<'a>(program: &'a Program<'_>) -> impl Iterator<Item = (&'a str, Span)> {
    let from = program.body.iter().filter_map(|statement| match statement {
        Statement::ImportDeclaration(import) => Some(&import.source),
        Statement::ExportAllDeclaration(export) => Some(&export.source),
        Statement::ExportFromDeclaration(export) => Some(&export.source),
        _ => None,
    });
    from.map(|literal| (literal.value.as_str(), literal.span))
}

/// Top-level `const`s can be read only from inside the file.
fn footer() -> String {
    let fields =
        EXPORTS.map(|name| format!("{name}: typeof {name} === 'undefined' ? void 0 : {name}"));
    format!("\n;globalThis.__declared = {{ {} }}; {SETTINGS_READER}", fields.join(", "))
}
