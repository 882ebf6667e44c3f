//! Folds many tasks into one unit: the children of an expansion under their parent, and wide fans into counts.

use indexmap::IndexMap;

use super::shape::{GraphNode, Shape};

/// Up to this many children or siblings are drawn one by one.
const FEW: usize = 6;
/// A layer wider than this, even with its look-alikes folded, is folded whole.
const WIDEST_LAYER: usize = 12;

/// What takes one place in the drawing: a task, a task with its children, or a fan of tasks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    pub head: Option<usize>,
    pub members: Vec<usize>,
}

impl Unit {
    pub fn tasks(&self) -> impl Iterator<Item = usize> {
        self.head.into_iter().chain(self.members.iter().copied())
    }
}

/// The units, and the graph between them.
pub fn fold(tasks: &Shape) -> (Vec<Unit>, Shape) {
    let families = under_parents(tasks);
    // Layers are found after the families are folded, and no edge joins two of one layer, so no fold makes a cycle.
    let units = across_layers(&families, &quotient(tasks, &families));
    let shape = quotient(tasks, &units);
    (units, shape)
}

fn under_parents(tasks: &Shape) -> Vec<Unit> {
    let mut children = vec![Vec::new(); tasks.nodes.len()];
    for task in tasks.order() {
        if let Some(outermost) = std::iter::successors(tasks.nodes[task].parent, |at| tasks.nodes[*at].parent).last() {
            children[outermost].push(task);
        }
    }
    let mut is_folded = vec![false; children.len()];
    for members in &mut children {
        if members.len() <= FEW {
            members.clear();
        }
        for member in members {
            is_folded[*member] = true;
        }
    }
    let heads = children.into_iter().enumerate().filter(|(task, _)| !is_folded[*task]);
    heads.map(|(task, members)| Unit { head: Some(task), members }).collect()
}

fn across_layers(units: &[Unit], shape: &Shape) -> Vec<Unit> {
    let mut depth = vec![0; units.len()];
    let mut layers: IndexMap<usize, IndexMap<&str, Vec<usize>>> = IndexMap::new();
    for unit in shape.order() {
        let node = &shape.nodes[unit];
        depth[unit] = node.needs.iter().map(|need| depth[*need] + 1).max().unwrap_or(0);
        layers.entry(depth[unit]).or_default().entry(stem(&node.name)).or_default().push(unit);
    }
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for layer in layers.into_values() {
        let (fans, others): (Vec<_>, Vec<_>) = layer.into_values().partition(|alike| alike.len() > FEW);
        let others = others.concat();
        groups.extend(fans);
        if others.len() > WIDEST_LAYER {
            groups.push(others);
        } else {
            groups.extend(others.into_iter().map(|unit| vec![unit]));
        }
    }
    for group in &mut groups {
        group.sort_unstable();
    }
    groups.sort_unstable();
    let merge = |group: Vec<usize>| match group[..] {
        [alone] => units[alone].clone(),
        _ => Unit { head: None, members: group.iter().flat_map(|unit| units[*unit].tasks()).collect() },
    };
    groups.into_iter().map(merge).collect()
}

/// A name without the number that tells it from its siblings.
fn stem(name: &str) -> &str {
    name.trim_end_matches(|character: char| !character.is_alphabetic())
}

pub fn units_by_task(units: &[Unit], tasks: usize) -> Vec<usize> {
    let mut unit_of = vec![0; tasks];
    for (index, unit) in units.iter().enumerate() {
        unit.tasks().for_each(|task| unit_of[task] = index);
    }
    unit_of
}

fn quotient(tasks: &Shape, units: &[Unit]) -> Shape {
    let unit_of = units_by_task(units, tasks.nodes.len());
    let node = |(index, unit): (usize, &Unit)| {
        let needs = unit.tasks().flat_map(|task| &tasks.nodes[task].needs).map(|need| unit_of[*need]);
        let mut needs: Vec<usize> = needs.filter(|need| *need != index).collect();
        needs.sort_unstable();
        needs.dedup();
        let first = unit.tasks().next().map_or("", |task| &tasks.nodes[task].name);
        GraphNode {
            name: if unit.head.is_some() { first.to_owned() } else { format!("{first}…") },
            needs,
            parent: None,
            ..unit.head.map(|head| tasks.nodes[head].clone()).unwrap_or_default()
        }
    };
    Shape::new(units.iter().enumerate().map(node).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: impl ToString, needs: impl IntoIterator<Item = usize>) -> GraphNode {
        GraphNode { name: name.to_string(), needs: needs.into_iter().collect(), ..GraphNode::default() }
    }

    #[test]
    fn a_wide_fan_folds_and_its_neighbour_does_not() {
        let mut nodes = vec![node("split", []), node("lint", [0])];
        nodes.extend((0..50).map(|number| node(format!("shard-{number}"), [0])));
        nodes.push(node("join", 1..52));
        let (units, shape) = fold(&Shape::new(nodes));
        assert_eq!(units.iter().map(|unit| unit.members.len()).collect::<Vec<_>>(), [0, 0, 50, 0]);
        assert_eq!(shape, Shape::of(&[("split", &[]), ("lint", &[0]), ("shard-0…", &[0]), ("join", &[1, 2])]));
    }

    #[test]
    fn a_long_loop_folds_under_its_parent() {
        let child =
            |number: usize| GraphNode { parent: Some(10), ..node(format!("step[{number}]"), number.checked_sub(1)) };
        let nodes = (0..10).map(child).chain([node("step", 0..10)]).collect();
        assert_eq!(fold(&Shape::new(nodes)).0, [Unit { head: Some(10), members: (0..10).collect() }]);
    }

    #[test]
    fn folding_any_graph_keeps_each_task_once_and_makes_no_cycle() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..50 {
            let needs = |index: usize, random: &mut fastrand::Rng| {
                random.choose_multiple(0..index, 2).into_iter().take(index % 3)
            };
            let nodes =
                (0..150).map(|index| node(format!("{}{index}", random.char('a'..'e')), needs(index, &mut random)));
            let (units, shape) = fold(&Shape::new(nodes.collect()));
            let mut tasks: Vec<usize> = units.iter().flat_map(Unit::tasks).collect();
            tasks.sort_unstable();
            assert_eq!(tasks, (0..150).collect::<Vec<_>>());
            assert_eq!(shape.order().len(), units.len());
            assert!(units.len() < 150);
        }
    }
}
