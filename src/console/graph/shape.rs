//! The bare shape of a plan: names and edges.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GraphNode {
    pub name: String,
    pub needs: Vec<usize>,
    /// The task that this one was expanded from.
    pub parent: Option<usize>,
    /// What it does, in a line.
    pub about: String,
    /// It has a line of its own for its turn and its cost.
    pub is_agent: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    pub nodes: Vec<GraphNode>,
    pub(super) dependents: Vec<Vec<usize>>,
}

impl Shape {
    pub fn new(nodes: Vec<GraphNode>) -> Self {
        let mut dependents = vec![Vec::new(); nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for need in &node.needs {
                dependents[*need].push(index);
            }
        }
        Self { nodes, dependents }
    }

    /// Every node after its needs, and otherwise in the order of the file.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut unmet: Vec<usize> = self.nodes.iter().map(|node| node.needs.len()).collect();
        let mut ready: BinaryHeap<_> = (0..unmet.len()).filter(|node| unmet[*node] == 0).map(Reverse).collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            for dependent in &self.dependents[node] {
                unmet[*dependent] -= 1;
                if unmet[*dependent] == 0 {
                    ready.push(Reverse(*dependent));
                }
            }
        }
        order
    }

    /// For each node, whether it is `node` or something that `node` depends on, however indirectly.
    pub(super) fn ancestry(&self, node: usize) -> Vec<bool> {
        let mut is_reached = vec![false; self.nodes.len()];
        let mut open = vec![node];
        while let Some(next) = open.pop() {
            if !std::mem::replace(&mut is_reached[next], true) {
                open.extend(&self.nodes[next].needs);
            }
        }
        is_reached
    }

    #[cfg(test)]
    pub(super) fn of(nodes: &[(&str, &[usize])]) -> Self {
        Self::new(
            nodes
                .iter()
                .map(|(name, needs)| GraphNode {
                    name: (*name).to_owned(),
                    needs: needs.to_vec(),
                    ..GraphNode::default()
                })
                .collect(),
        )
    }
}
