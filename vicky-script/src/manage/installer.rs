//! What the command line does to scripts. It takes the same steps as `manage_scripts`, without the gate.

use serde_json::json;
use vicky_core::{ToolContext, ToolError, ToolResult};

use super::{Candidate, ManageScripts};
use crate::{Folder, install::Reach};

/// `vicky script`: the operator at the machine, who may install from anywhere and needs no approval.
///
/// [Unstable](crate#stability).
pub struct Installer {
    manager: ManageScripts,
    context: ToolContext,
}

impl Folder {
    /// `context` gives the language, and the name under which changes are recorded.
    ///
    /// [Unstable](crate#stability).
    pub fn installer(&self, context: ToolContext) -> Installer {
        Installer { manager: self.manager(), context }
    }
}

impl Installer {
    /// Fetches a new script. It is called `name`, or else what its origin calls it.
    pub async fn fetch_new(&self, from: &str, name: Option<&str>) -> Result<Candidate, ToolError> {
        let arguments = json!({ "action": "add", "from": from, "name": name });
        self.manager.desk(&self.context, &arguments).await?.fetch(Reach::Anywhere).await
    }

    /// Fetches an installed script again, from `from` or else from its origin.
    pub async fn fetch_update(
        &self,
        name: &str,
        from: Option<&str>,
    ) -> Result<Candidate, ToolError> {
        let arguments = json!({ "action": "update", "name": name, "from": from });
        self.manager.desk(&self.context, &arguments).await?.fetch(Reach::Anywhere).await
    }

    /// Plays its transcript, and installs it if that passes. Gives what to tell the operator.
    pub async fn install(&self, candidate: &Candidate) -> Result<String, ToolError> {
        self.manager.install(&self.context, candidate).await.map(for_people)
    }

    /// Runs an action of `manage_scripts` that takes at most a name, and gives what it says.
    pub async fn run(&self, action: &str, name: Option<&str>) -> Result<String, ToolError> {
        let arguments = json!({ "action": action, "name": name });
        vicky_core::Tool::call(&self.manager, self.context.clone(), arguments).await.map(for_people)
    }
}

fn for_people(result: ToolResult) -> String {
    result.user_reply.unwrap_or(result.to_agent)
}
