//! Finds whole words and phrases in any letter case, however many there are.

use std::ops::Range;

use foldhash::HashMap;

use crate::words::Words;

/// A tree of folded tokens. Each keyword carries a tag.
pub struct Keywords<T> {
    nodes: Vec<Node<T>>,
}

struct Node<T> {
    next: HashMap<Box<str>, usize>,
    tags: Vec<T>,
}

impl<T> Node<T> {
    fn new() -> Self {
        Self { next: HashMap::default(), tags: Vec::new() }
    }
}

impl<T: Copy> Keywords<T> {
    pub fn new<'k>(keywords: impl IntoIterator<Item = (&'k str, T)>) -> Self {
        let mut nodes = vec![Node::new()];
        for (keyword, tag) in keywords {
            let (words, mut node) = (Words::of(keyword), 0);
            for index in 0..words.tokens.len() {
                let fresh = nodes.len();
                node = *nodes[node].next.entry(words.folded(index).into()).or_insert(fresh);
                if node == fresh {
                    nodes.push(Node::new());
                }
            }
            nodes[node].tags.push(tag);
        }
        Self { nodes }
    }

    /// Every match with its bytes, overlapping ones too, in the order of their starts.
    pub fn find(&self, words: &Words<'_>) -> Vec<(T, Range<usize>)> {
        let mut found = Vec::new();
        if self.nodes.len() == 1 {
            return found;
        }
        for first in 0..words.tokens.len() {
            let (mut node, mut last) = (&self.nodes[0], first);
            while let Some(&next) = node.next.get(words.folded(last)) {
                node = &self.nodes[next];
                let bytes = words.tokens[first].bytes.start..words.tokens[last].bytes.end;
                found.extend(node.tags.iter().map(|tag| (*tag, bytes.clone())));
                last += 1;
            }
        }
        found
    }
}
