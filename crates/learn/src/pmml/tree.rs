//! Decision and regression trees.

use flowloom_model::Result;

use super::model::{Context, Prediction};
use super::predicate::{PREDICATES, Predicate};
use super::scope::Reader;
use super::value::Value;
use super::xml::Element;

/// What to do at a node whose predicate is unknown.
#[derive(Debug, Clone, Copy, PartialEq)]
enum OnUnknown {
    NextSibling,
    LastPrediction,
    NoPrediction,
    DefaultChild,
}

#[derive(Debug)]
struct Node {
    predicate: Predicate,
    children: Vec<Node>,
    default_child: Option<usize>,
    prediction: Prediction<'static>,
}

#[derive(Debug)]
pub struct Tree {
    root: Node,
    on_unknown: OnUnknown,
    /// Whether a node none of whose children holds gives its own prediction.
    stops_early: bool,
}

impl Tree {
    pub fn predict(&self, slots: &[Value]) -> Prediction<'_> {
        self.last_node(slots).map_or(Prediction::None, |node| node.prediction.borrowed())
    }

    fn last_node(&self, slots: &[Value]) -> Option<&Node> {
        let mut node = self.root.predicate.holds(slots)?.then_some(&self.root)?;
        'down: while !node.children.is_empty() {
            for child in &node.children {
                node = match (child.predicate.holds(slots), self.on_unknown) {
                    (Some(true), _) => child,
                    (Some(false), _) | (None, OnUnknown::NextSibling) => continue,
                    (None, OnUnknown::LastPrediction) => return Some(node),
                    (None, OnUnknown::NoPrediction) => return None,
                    (None, OnUnknown::DefaultChild) => &node.children[node.default_child?],
                };
                continue 'down;
            }
            return self.stops_early.then_some(node);
        }
        Some(node)
    }
}

impl<'x> Reader<'x> {
    pub fn tree(&mut self, context: Context, model: Element<'x>) -> Result<Tree> {
        let strategies = [
            ("none", OnUnknown::NextSibling),
            ("lastPrediction", OnUnknown::LastPrediction),
            ("nullPrediction", OnUnknown::NoPrediction),
            ("defaultChild", OnUnknown::DefaultChild),
        ];
        let endings = [("returnNullPrediction", false), ("returnLastPrediction", true)];
        Ok(Tree {
            on_unknown: model.choice("missingValueStrategy", &strategies)?,
            stops_early: model.choice("noTrueChildStrategy", &endings)?,
            root: self.node(context, model.child("Node")?)?,
        })
    }

    fn node(&mut self, context: Context, element: Element<'x>) -> Result<Node> {
        element.allow(&[&PREDICATES, &["Node", "ScoreDistribution"]])?;
        let default_child = element.get("defaultChild").map(|id| {
            let place = element.all("Node").position(|child| child.get("id") == Some(id));
            place.ok_or_else(|| element.error(format!("has no child {id}, which is its defaultChild")))
        });
        let prediction = if context.classifies {
            self.distribution(element)?
        } else {
            element
                .number("score")?
                .map_or(Prediction::None, |score| Prediction::Number(context.precision.round(score)))
        };
        Ok(Node {
            predicate: self.condition(context.scope, element)?,
            children: element.all("Node").map(|child| self.node(context, child)).collect::<Result<_>>()?,
            default_child: default_child.transpose()?,
            prediction,
        })
    }

    fn distribution(&mut self, node: Element<'x>) -> Result<Prediction<'static>> {
        let parts = || node.all("ScoreDistribution");
        let stated = parts().all(|part| part.get("probability").is_some());
        let total =
            if stated { 1.0 } else { parts().map(|part| part.need_number("recordCount")).sum::<Result<f64>>()? };
        let mut shares = Vec::new();
        for part in parts() {
            let share = part.need_number(if stated { "probability" } else { "recordCount" })? / total;
            shares.push((self.class(part, "value")?, share));
        }
        let named = node.get("score").map(|_| self.class(node, "score")).transpose()?;
        if shares.is_empty() || total == 0.0 {
            shares = named.map(|class| (class, 1.0)).into_iter().collect();
        }
        let mut prediction = Prediction::of_classes(shares);
        if let (Prediction::Class { winner, .. }, Some(named)) = (&mut prediction, named) {
            *winner = named;
        }
        Ok(prediction)
    }
}
