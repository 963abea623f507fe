//! Finds the globals that a script expects to exist, without running it.

use oxc::{
    allocator::Allocator,
    ast::ast::{IdentifierReference, UnaryExpression, UnaryOperator},
    ast_visit::{Visit, walk},
    parser::Parser,
    semantic::{Scoping, SemanticBuilder},
    span::SourceType,
};

use super::compile::{line_at, with_large_stack};
use crate::{ScriptError, Source};

/// The globals that the entry of a TypeScript script reads and never sets, each with the line of
/// its first use. A name in a type or after `typeof` does not count. This function blocks.
///
/// [Unstable](crate#stability).
pub fn globals_read_by(source: &Source) -> Result<Vec<(String, u32)>, ScriptError> {
    let text = source.entry_text();
    with_large_stack(source.entry(), text.len(), || {
        let (allocator, kind) = (Allocator::default(), SourceType::unambiguous());
        let program = Parser::new(&allocator, text, kind.with_typescript(true)).parse().program;
        let scoping = SemanticBuilder::new_compiler().build(&program).semantic.into_scoping();
        let mut globals = Globals { scoping: &scoping, found: Vec::new() };
        globals.visit_program(&program);
        Ok(globals.found.into_iter().map(|(name, offset)| (name, line_at(text, offset))).collect())
    })
}

struct Globals<'s> {
    scoping: &'s Scoping,
    /// Each name with its offset in the source.
    found: Vec<(String, u32)>,
}

impl<'a> Visit<'a> for Globals<'_> {
    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        let (scoping, name) = (self.scoping, identifier.name.as_str());
        let reference = scoping.get_reference(identifier.reference_id());
        let mut uses =
            scoping.root_unresolved_references().get(&identifier.name).into_iter().flatten();
        if reference.symbol_id().is_none()
            && reference.is_value()
            && self.found.iter().all(|(known, _)| known != name)
            && !uses.any(|id| scoping.get_reference(*id).is_write())
        {
            self.found.push((name.to_owned(), identifier.span.start));
        }
    }

    fn visit_unary_expression(&mut self, expression: &UnaryExpression<'a>) {
        if expression.operator != UnaryOperator::Typeof {
            walk::walk_unary_expression(self, expression);
        }
    }
}
