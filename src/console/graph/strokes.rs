//! A cell of an edge: which of its four arms are drawn, and which of those are lit.

use crate::console::look::Role;

pub const UP: u8 = 8;
pub const DOWN: u8 = 4;
pub const LEFT: u8 = 2;
pub const RIGHT: u8 = 1;

/// Indexed by the weights of the arms (none, light, heavy) as the digits of a number in base three.
const GLYPHS: &str = " ╶╺╴─╼╸╾━╷╭┍╮┬┮┑┭┯╻┎┏┒┰┲┓┱┳╵╰┕╯┴┶┙┵┷│├┝┤┼┾┥┽┿╽┟┢┧╁╆┪╅╈╹┖┗┚┸┺┛┹┻╿┞┡┦╀╄┩╃╇┃┠┣┨╂╊┫╉╋";

/// Edges share lines, so those of the selection are drawn heavy, which shows without colour too.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stroke {
    pub arms: u8,
    pub lit: u8,
}

impl Stroke {
    pub fn add(&mut self, arms: u8, is_lit: bool) {
        self.arms |= arms;
        if is_lit {
            self.lit |= arms;
        }
    }

    pub fn glyph(self) -> char {
        let weight = |arm: u8| usize::from(self.arms & arm != 0) + usize::from(self.lit & arm != 0);
        let index = [UP, DOWN, LEFT, RIGHT].into_iter().fold(0, |index, arm| index * 3 + weight(arm));
        GLYPHS.chars().nth(index).unwrap_or(' ')
    }

    pub fn role(self) -> Role {
        if self.lit == 0 { Role::Edge } else { Role::EdgeLit }
    }
}

/// The selected unit, and the units that it depends on.
#[derive(Debug, Default)]
pub struct Highlight {
    pub unit: usize,
    pub ancestry: Vec<bool>,
}

impl Highlight {
    /// An edge is lit if it leaves the selection or leads towards it.
    pub fn edge(&self, from: Option<usize>, to: usize) -> bool {
        from == Some(self.unit) || self.ancestry.get(to) == Some(&true)
    }
}
