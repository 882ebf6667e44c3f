//! The signal that ends calls under way, for `cancel --kill` and a second Ctrl-C.

use tokio::sync::watch;

/// Trips every [`Kill`] that it has handed out or will hand out.
#[derive(Debug, Default)]
pub struct KillSwitch(watch::Sender<bool>);

#[derive(Clone, Debug)]
pub struct Kill(watch::Receiver<bool>);

impl KillSwitch {
    pub fn signal(&self) -> Kill {
        Kill(self.0.subscribe())
    }

    pub fn trip(&self) {
        self.0.send_replace(true);
    }
}

impl Kill {
    /// For a call that nobody can kill.
    pub fn never() -> Self {
        KillSwitch::default().signal()
    }

    pub fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    /// Returns once the switch is tripped. A switch that is dropped untripped kills nothing.
    pub async fn requested(&mut self) {
        if self.0.wait_for(|tripped| *tripped).await.is_err() {
            std::future::pending().await
        }
    }
}
