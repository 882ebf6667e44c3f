//! Business keys: what `oncePer` renders to.

use serde_json::Value;

use crate::{
    run::facts::{BusinessKey, Failure},
    workflow::{
        Digest,
        schema::FailureKind,
        template::{self, Operand, Piece, Root, Scope},
    },
};

/// The key that `template` gives `holder`, a task or a tool. `7`, `"7"` and `"7\n"` are one key.
pub fn business_key(holder: &str, template: &str, scope: &dyn Scope) -> Result<BusinessKey, Failure> {
    let empty = |part: &str| {
        let message = format!("its `oncePer` key is empty ({part}), so nothing would tell this work from any other");
        Failure::new(FailureKind::Validation, message)
    };
    // `order-` is as empty as a key can be: it would make one piece of work of every order that lacks an id.
    for piece in template::pieces(template).unwrap_or_default() {
        let Piece::Expression(expression) = piece else { continue };
        match template::evaluate(expression, scope)? {
            Value::Null => return Err(empty(&format!("`{}` is null", expression.trim()))),
            Value::String(text) if text.trim().is_empty() => {
                return Err(empty(&format!("`{}` is blank", expression.trim())));
            }
            _ => {}
        }
    }
    match template::render_text(template, scope)?.trim() {
        "" => Err(empty("it has no text")),
        text => Ok(BusinessKey { digest: Digest::of(&(holder, text)), text: text.to_owned() }),
    }
}

/// A task's scope, with the arguments of a tool's call.
pub struct WithArguments<'a> {
    pub scope: &'a dyn Scope,
    pub arguments: &'a Value,
}

impl Scope for WithArguments<'_> {
    fn lookup(&self, root: Root, name: Option<&str>) -> Option<Operand> {
        match root {
            Root::Args => name.map_or(Some(self.arguments), |name| self.arguments.get(name)).map(Operand::copy_of),
            _ => self.scope.lookup(root, name),
        }
    }
}
