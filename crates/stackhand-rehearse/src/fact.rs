//! Reading properties in which anything may be a stand-in, which decides nothing.

use crate::document::{Node, Value};

/// A property that is absent, unknown or known. Whatever is inside an unknown one is unknown.
#[derive(Clone, Copy)]
pub(crate) struct Fact<'a> {
    node: Option<&'a Node>,
    /// For an absent property, that of what would hold it.
    pub(crate) line: usize,
}

impl<'a> Fact<'a> {
    pub(crate) fn of(node: &'a Node) -> Self {
        Self { node: Some(node), line: node.line }
    }

    pub(crate) fn get(self, key: &str) -> Self {
        match self.node {
            Some(node) if node.is_unknown() => self,
            node => node.and_then(|it| it.get(key)).map_or(Self { node: None, ..self }, Self::of),
        }
    }

    /// An unknown list has one unknown item.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.node.map_or(&[][..], Node::one_or_many).iter().map(Self::of)
    }

    /// The names and values of a known map.
    pub(crate) fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let map = self.node.and_then(|node| node.map("").ok());
        map.into_iter().flatten().map(|(key, node)| (key.as_ref(), Self::of(node)))
    }

    pub(crate) fn is_absent(self) -> bool {
        self.node.is_none()
    }

    pub(crate) fn is_unknown(self) -> bool {
        self.node.is_some_and(Node::is_unknown)
    }

    pub(crate) fn is_known(self) -> bool {
        !self.is_absent() && !self.is_unknown()
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        match &self.node?.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The text, or the default of an absent property.
    pub(crate) fn text_or(self, default: &'a str) -> Option<&'a str> {
        if self.is_absent() { Some(default) } else { self.text() }
    }

    /// The text, or that of the stand-in.
    pub(crate) fn label(self) -> Option<&'a str> {
        self.node?.text("").ok()
    }

    pub(crate) fn number(self) -> Option<u32> {
        self.text()?.trim().parse().ok()
    }

    pub(crate) fn is(self, text: &str) -> bool {
        self.text().is_some_and(|own| own.eq_ignore_ascii_case(text))
    }
}
