//! Every command of the console: its name in the config file, its default keys and what it does.

use derive_more::Display;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Display)]
pub enum Group {
    #[display("Acting on a run")]
    Verbs,
    #[display("In a wizard")]
    Wizards,
    #[display("Looking at a run")]
    Run,
    Home,
    Moving,
    Anywhere,
}

impl Group {
    pub const ALL: [Self; 6] = [Self::Verbs, Self::Wizards, Self::Run, Self::Home, Self::Moving, Self::Anywhere];

    /// Why a command of this group is unavailable on a screen that does not offer it.
    pub fn absence(self) -> &'static str {
        match self {
            Self::Verbs => "select a run first",
            Self::Run => "open a run first",
            Self::Home => "this is on a tab of the home screen",
            Self::Wizards | Self::Moving | Self::Anywhere => "it does nothing on this screen",
        }
    }
}

pub struct KeyEntry {
    pub group: Group,
    pub name: &'static str,
    /// Separated by spaces; the first is the one that hints show.
    pub keys: &'static str,
    pub description: &'static str,
}

macro_rules! commands {
    ($($group:ident { $($action:ident $name:literal $keys:literal $description:literal)* })*) => {
        #[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq)]
        pub enum Action { $($(#[serde(rename = $name)] $action,)*)* }

        impl Action {
            pub const ALL: &[Self] = &[$($(Self::$action,)*)*];

            pub fn entry(self) -> KeyEntry {
                match self { $($(
                    Self::$action => KeyEntry { group: Group::$group, name: $name, keys: $keys, description: $description },
                )*)* }
            }
        }
    };
}

commands! {
    Verbs {
        Repair        "repair"         "r"            "Repair: rerun what broke, reuse the rest"
        Review        "review"         "a"            "Answer what the run waits for: an approval, a question or a signal"
        Reconcile     "reconcile"      "u"            "Reconcile effects whose outcome is unknown"
        Resume        "resume"         "s"            "Resume a paused or interrupted run"
        Retry         "retry"          "t"            "Retry with the workflow unchanged"
        Recover       "recover"        "T"            "Try a recovery action on an escalated failure"
        Cancel        "cancel"         "x"            "Cancel the run"
        Patch         "patch"          "p"            "Compose a patch to the plan"
        Fork          "fork"           "F"            "Fork: run everything again, on purpose"
        Replay        "replay"         "R"            "Replay the recorded results, with no effects"
        Compensate    "compensate"     "C"            "Compensate: undo the run's mutations"
        Note          "note"           "m"            "Write a note on the run or on a task"
        Compare       "compare"        "d D"          "Compare with the marked run, or else the last success"
        Report        "report"         "W"            "Write the report of the run's lineage"
    }
    Wizards {
        Commit        "commit"         "y"            "Do it (on the last step only)"
        Edit          "edit"           "e"            "Edit in $EDITOR"
        Inputs        "inputs"         "i"            "Change the inputs"
        PickFile      "pick-file"      "o"            "Choose a file"
        Probe         "probe"          "p"            "Ask the outside world with the task's probe"
        Kill          "kill"           "K"            "Kill the command that still runs"
        AddRoot       "add-root"       "+"            "Add the suggested roots"
        Waive         "waive"          "w"            "Reuse the task despite this change, or let a gone one go"
        Restart       "restart"        "R"            "Confirm that tasks which succeeded may run again"
        Unrelated     "unrelated"      "U"            "Say that these changes do not matter to what is reused"
        Supply        "supply"         "s"            "Supply the result of a step done by hand"
        Repeat        "repeat"         "a"            "Allow undeclared commands to run again"
        Keep          "keep"           "L"            "Leave the task and what follows it as they are"
        Continue      "continue"       "G"            "Go on with an agent's conversation, or start it afresh"
        Again         "again"          "A"            "Say that this is new work, whatever other runs did"
        TakeBack      "take-back"      "backspace"    "Take back the choices made on this step"
        Supersede     "supersede"      "s"            "Supersede the selected task"
        Retarget      "retarget"       "t"            "Give the selected task to another agent"
        Reason        "reason"         "m"            "Give a reason where none is asked for"
        AddTask       "add-task"       "n"            "Add a task after the selected one"
    }
    Run {
        NextProblem   "next-problem"   "f"            "Go to the next failed or waiting task"
        View          "view"           "v"            "Switch between diagram, rails and timeline"
        NextTab       "next-tab"       "]"            "Next tab of the details"
        PreviousTab   "previous-tab"   "["            "Previous tab of the details"
        Zoom          "zoom"           "z"            "Give this pane the whole screen, or give it back"
        OlderRevision "older-revision" "<"            "Show the plan one revision earlier"
        NewerRevision "newer-revision" ">"            "Show the plan one revision later"
        OpenSource    "open-source"    "o"            "Open the run that this one came from"
    }
    Home {
        Inbox         "inbox"          "1"            "Show the inbox"
        Runs          "runs"           "2"            "Show the runs"
        Workflows     "workflows"      "3"            "Show the workflows under this folder"
        Policies      "policies"       "4"            "Show the recovery policies"
        NewRun        "new-run"        "n"            "Start a new run"
        RunSlot       "run-slot"       "S"            "Run the slot that a schedule has passed over"
        Dismiss       "dismiss"        "d"            "Dismiss a failure from the inbox"
        Promote       "promote"        "P"            "Promote a recovery action into the policy"
        Rollback      "rollback"       "B"            "Roll the policy back to an earlier version"
    }
    Moving {
        Up            "up"             "up k"         "Move up"
        Down          "down"           "down j"       "Move down"
        Left          "left"           "left h"       "Move left, or fold"
        Right         "right"          "right l"      "Move right, or unfold"
        PageUp        "page-up"        "pgup ctrl-b"  "Move up a page"
        PageDown      "page-down"      "pgdn ctrl-f"  "Move down a page"
        Top           "top"            "g home"       "Go to the top"
        Bottom        "bottom"         "G end"        "Go to the bottom; in a log, follow it"
        NextPane      "next-pane"      "tab"          "Next pane or field"
        PreviousPane  "previous-pane"  "shift-tab"    "Previous pane or field"
        Accept        "accept"         "enter"        "Open, or take the choice and move on"
        Toggle        "toggle"         "space"        "Mark a row, or toggle a root, a fold or a choice"
        MarkAll       "mark-all"       "*"            "Mark all that are shown, or unmark them"
        Back          "back"           "esc"          "Go back"
        Search        "search"         "/"            "Find runs in the whole ledger, or search this pane"
        NextMatch     "next-match"     "n"            "Go to the next match"
        PreviousMatch "previous-match" "N"            "Go to the previous match"
    }
    Anywhere {
        Copy          "copy"           "c"            "Copy the id, text or command line in view"
        Palette       "commands"       ":"            "Find a command by name"
        Help          "help"           "? f1"         "Show the keys"
        Redraw        "redraw"         "ctrl-l"       "Draw the screen again"
        Suspend       "suspend"        "ctrl-z"       "Suspend to the shell"
        Quit          "quit"           "q ctrl-c"     "Quit; runs go on"
    }
}
