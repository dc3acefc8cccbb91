//! From the syntax tree to typed code.

use std::sync::Arc;

use arrow::array::StringViewArray;
use flowloom_model::notes::{self, Note};
use flowloom_model::types::{DECIMAL_DIGITS, property_reference};
use flowloom_model::{Schema, SchemaRef, Type, did_you_mean};
use flowloom_records::Batch;
use flowloom_records::builder::ScalarBuilder;
use flowloom_records::json_read::excerpt;

use crate::compiler::{Site, TOO_DEEP};
use crate::functions::{self, Build, Builder, Call, Function};
use crate::kernels::{booleans, lists};
use crate::slip::{Checked, Slip, Span, described};
use crate::syntax::{Kind, Name, Node, Operator};
use crate::{Compiler, Expr, Frame, Scope, WhenTests, aggregate, operators};

/// The records that are read through a word.
#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    Primary,
    Secondary,
    Decision,
    Param,
}

impl Root {
    pub const ALL: [(&str, Root); 4] = [
        ("Param", Root::Param),
        ("Primary", Root::Primary),
        ("Secondary", Root::Secondary),
        ("Decision", Root::Decision),
    ];

    pub fn named(word: &str) -> Option<Root> {
        Self::ALL.iter().find(|(name, _)| *name == word).map(|(_, root)| *root)
    }

    pub fn schema(self, scope: &Scope) -> Option<&SchemaRef> {
        match self {
            Root::Primary => scope.primary.as_ref(),
            Root::Secondary => scope.secondary.as_ref(),
            Root::Decision => scope.decision.as_ref(),
            Root::Param => Some(&scope.parameters),
        }
    }

    pub fn help(self) -> &'static str {
        match self {
            Root::Primary => "Primary reads the customer in a strategy, and the outer record in a loop over a list.",
            Root::Decision => "Decision reads what a strategy decided, in the set of its embedded output.",
            Root::Secondary => "Secondary reads the matched record, in the set of a merge.",
            Root::Param => "Param reads a parameter of the rule.",
        }
    }

    fn batch<'a>(self, frame: &Frame<'a>) -> &'a Batch {
        let batch = match self {
            Root::Primary => frame.primary,
            Root::Secondary | Root::Decision => frame.secondary,
            Root::Param => Some(frame.parameters),
        };
        batch.expect("a frame has the records of its scope")
    }
}

impl Compiler<'_> {
    pub(crate) fn lower(&mut self, node: &Node, site: &Site) -> Expr {
        let value = self.nested(1, |compiler| compiler.lower_kind(node, site));
        self.or_unknown(value.unwrap_or_else(|| Err(Slip::new("too_large", &node.span, TOO_DEEP))), site)
    }

    fn lower_kind(&mut self, node: &Node, site: &Site) -> Checked<Expr> {
        let (operands, build): (&[Node], Builder) = match &node.kind {
            Kind::Path(base, names) => return self.path(base.as_deref(), names, site),
            Kind::Call(name, arguments) => return self.function(name, arguments, &node.span, site),
            Kind::Chain(first, links) => return Ok(self.chain(first, links, site)),
            Kind::Not(operand) => (std::slice::from_ref(operand), operators::not),
            Kind::Negate(operand) => (std::slice::from_ref(operand), operators::negate),
            Kind::List(items) => (items, operators::list),
            Kind::Number(digits) => return number(digits, &node.span),
            Kind::Text(text) => return Ok(text_constant(text)),
            Kind::Boolean(value) => return Ok(Expr::constant(Type::Boolean, booleans(vec![*value].into()))),
            Kind::Null => return Ok(Expr::unset(Type::Null)),
            Kind::Word(word) => return Err(stray_word(word, site, true)),
        };
        apply(site, node.span.clone(), self.lower_all(operands, site), build)
    }

    fn lower_all(&mut self, nodes: &[Node], site: &Site) -> Vec<(Expr, Span)> {
        let mut lowered = Vec::with_capacity(nodes.len());
        for node in nodes {
            lowered.push((self.lower(node, site), node.span.clone()));
        }
        lowered
    }

    pub(crate) fn chain(&mut self, first: &Node, links: &[(Operator, Node)], site: &Site) -> Expr {
        let mut left = (self.lower(first, site), first.span.clone());
        for (operator, right) in links {
            let span = first.span.start..right.span.end;
            let items = match (operator, &right.kind) {
                (Operator::In, Kind::List(items)) => Some(items.as_slice()),
                _ => None,
            };
            let mut operands = self.lower_all(items.unwrap_or(std::slice::from_ref(right)), site);
            operands.insert(0, left);
            let build =
                |call| if items.is_some() { operators::one_of(call) } else { operators::binary(*operator, call) };
            left = (self.or_unknown(apply(site, span.clone(), operands, build), site), span);
        }
        left.0
    }

    fn function(&mut self, name: &Name, arguments: &[Node], span: &Span, site: &Site) -> Checked<Expr> {
        let function = functions::all().find(|function| function.name() == name.text);
        // The arguments of a misspelt aggregate read the group's members too, so that no further error follows.
        let members = site.members.filter(|_| function.is_none_or(|known| matches!(known.build, Build::Aggregate(_))));
        let inside = members.map_or(*site, |scope| Site { scope, members: None, ..*site });
        let arguments = self.lower_all(arguments, &inside);
        let function = function.ok_or_else(|| unknown_function(name))?;
        check_arity(function, arguments.len(), span)?;
        apply(site, span.clone(), arguments, |call| match function.build {
            Build::Plain(build) => build(call),
            Build::Aggregate(kind) if members.is_some() => aggregate::over_group(kind, call, &mut self.totals),
            Build::Aggregate(kind) => aggregate::over_list(kind, call),
            Build::Draw(build) => {
                self.reads_identity = true;
                self.home.iter().for_each(|home| notes::note(|| Note::Draws(home.rule.clone())));
                Ok(build(self.next_salt()))
            }
            Build::When => self.when(&call, site),
        })
    }

    fn path(&mut self, base: Option<&Node>, names: &[Name], site: &Site) -> Checked<Expr> {
        let (start, rest) = match base.map(|base| (base, &base.kind)) {
            None => {
                self.note_read(site, &names[0], &site.scope.record);
                (own_property(&names[0], site, self.suggests())?, &names[1..])
            }
            Some((_, Kind::Word(word))) => (self.root_property(word, &names[0], site)?, &names[1..]),
            Some((base, _)) => (self.lower(base, site), names),
        };
        let from = base.map_or(names[0].span.start, |base| base.span.start);
        rest.iter().try_fold(start, |value, name| {
            if self.home.is_some() {
                self.note_read(site, name, &value.ty.pages().cloned().unwrap_or_else(Schema::unknown));
            }
            member(value, &site.text[from..name.span.start], name, self.suggests())
        })
    }

    fn root_property(&mut self, word: &Name, name: &Name, site: &Site) -> Checked<Expr> {
        let root = Root::named(&word.text).ok_or_else(|| stray_word(word, site, false))?;
        let Some(schema) = root.schema(site.scope) else {
            let message = format!("There is no {} record here. {}", word.text, root.help());
            return Err(Slip::new("unknown_name", &word.span, message));
        };
        if root == Root::Param
            && let Some(value) = self.when_parameter(&name.text, schema)
        {
            return Ok(value);
        }
        if root == Root::Param
            && let Some(text) = self.place_parameter(&name.text)
        {
            return Ok(text_constant(&text));
        }
        if root != Root::Param {
            self.note_read(site, name, schema);
        }
        let place = if root == Root::Param { "a parameter of this rule".into() } else { property_of(schema) };
        let index = find(schema, name, &word.text, &place, self.suggests())?;
        self.secondary_reads.extend(index.filter(|_| root == Root::Secondary));
        Ok(index.map_or_else(Expr::unknown, |index| {
            Expr::read(schema.fields[index].ty.clone(), move |frame| root.batch(frame).columns[index].operand().clone())
        }))
    }
}

/// Builds a call, unless an argument has a fault already.
fn apply<'s>(
    site: &Site<'s>,
    span: Span,
    arguments: Vec<(Expr, Span)>,
    build: impl FnOnce(Call<'s>) -> Checked<Expr>,
) -> Checked<Expr> {
    fn is_unknown(ty: &Type) -> bool {
        if let Type::List(item) = ty { is_unknown(item) } else { *ty == Type::Unknown }
    }
    if arguments.iter().any(|(argument, _)| is_unknown(&argument.ty)) {
        return Ok(Expr::unknown());
    }
    build(Call::new(site.text, span, arguments))
}

fn text_constant(text: &str) -> Expr {
    Expr::constant(Type::Text, Arc::new(StringViewArray::from(vec![text])))
}

fn number(digits: &str, span: &Span) -> Checked<Expr> {
    let (ty, limit) = match digits.split_once('.') {
        _ if digits.contains(['e', 'E']) => (Type::Double, "A double goes up to 1.7e308."),
        Some((_, fraction)) => {
            (Type::Decimal(fraction.len().min(DECIMAL_DIGITS.into()) as u8), "A decimal has 38 digits.")
        }
        None => (Type::Integer, "An integer goes up to 9223372036854775807. For a decimal, add .0 to it."),
    };
    let mut builder = ScalarBuilder::new(&ty, 1);
    if !builder.push_text(digits) {
        return Err(Slip::new("invalid_value", span, format!("{} does not fit. {limit}", excerpt(digits))));
    }
    Ok(Expr::constant(ty, builder.finish()))
}

fn property_of(schema: &Schema) -> String {
    format!("a property of {}", schema.class.as_deref().unwrap_or("the record"))
}

/// The property's index, or `None` when a fault upstream hides whether there is one.
fn find(schema: &Schema, name: &Name, before: &str, place: &str, suggests: bool) -> Checked<Option<usize>> {
    let index = schema.index_of(&name.text);
    if index.is_some() || schema.incomplete {
        return Ok(index);
    }
    let message = format!("{}{} is not {place}.", excerpt(before), excerpt(&property_reference(&name.text)));
    let meant = suggests.then(|| did_you_mean(&name.text, schema.names())).flatten().map(property_reference);
    Err(Slip::new("unknown_property", &name.span, message).suggesting(meant))
}

fn own_property(name: &Name, site: &Site, suggests: bool) -> Checked<Expr> {
    let record = &site.scope.record;
    let index = match site.members.filter(|_| record.index_of(&name.text).is_none() && !record.incomplete) {
        None => find(record, name, "", &property_of(record), suggests)?,
        Some(members) => match find(&members.record, name, "", &property_of(&members.record), suggests)? {
            None => None,
            Some(index) => {
                let written = property_reference(&name.text);
                let example = if members.record.fields[index].ty.is_number() { "sum" } else { "first" };
                let message = format!("{written} can differ within a group. Wrap it in an aggregate, or group by it.");
                return Err(
                    Slip::new("not_aggregated", &name.span, message).suggesting(Some(format!("{example}({written})")))
                );
            }
        },
    };
    let mut value = index.map_or_else(Expr::unknown, |index| {
        let reads_primary = site.scope.when_tests == WhenTests::PrimaryAsRecord;
        Expr::read(record.fields[index].ty.clone(), move |frame| {
            frame.primary.filter(|_| reads_primary).unwrap_or(frame.record).columns[index].operand().clone()
        })
    });
    value.path = Some(vec![shared_name(Some(record), name)]);
    Ok(value)
}

/// The property's own name, so that a property that is made from a path has the same origin.
fn shared_name(schema: Option<&SchemaRef>, name: &Name) -> Arc<str> {
    let own = schema.and_then(|schema| Some(&schema.fields[schema.index_of(&name.text)?].name));
    own.map_or_else(|| name.text.as_str().into(), Arc::clone)
}

fn member(mut value: Expr, written: &str, name: &Name, suggests: bool) -> Checked<Expr> {
    let is_list = matches!(value.ty, Type::List(_));
    let mut path = value.path.take().filter(|_| !is_list);
    path.iter_mut().for_each(|path| path.push(shared_name(value.ty.pages(), name)));
    let found = match value.ty.pages() {
        Some(schema) => find(schema, name, "", &property_of(schema), suggests)?
            .map(|index| (index, schema.fields[index].ty.clone())),
        None if value.is_unknown() => None,
        None => {
            let message = format!("{} is {}, which has no properties.", excerpt(written), described(&value.ty));
            return Err(Slip::mismatch(&name.span, message));
        }
    };
    let mut value = found.filter(|(_, ty)| *ty != Type::Unknown).map_or_else(Expr::unknown, |(index, ty)| {
        let ty = if is_list && !matches!(ty, Type::List(_)) { Type::list_of(ty) } else { ty };
        Expr::call(ty, &Arc::default(), vec![value], move |values, _| lists::property(&values[0], index))
    });
    value.path = path;
    Ok(value)
}

/// Explains a word that is neither a keyword nor a call. With `is_alone`, no property follows it.
fn stray_word(word: &Name, site: &Site, is_alone: bool) -> Box<Slip> {
    let (text, quote) = (word.text.as_str(), excerpt(&word.text));
    let slip = |message: String| Slip::new("unknown_name", &word.span, message);
    if Root::named(text).is_some() {
        return slip(format!("{text} needs a name after it, as in {text}.Name."));
    }
    let record = &site.members.unwrap_or(site.scope).record;
    let property = did_you_mean(text, record.names());
    let keywords = if is_alone { vec!["true", "false", "null"] } else { Root::ALL.map(|(name, _)| name).into() };
    let is_call = |function: &Function| function.name() == text && function.arity().contains(&0);
    let meant = (property.filter(|name| name.eq_ignore_ascii_case(text)).map(property_reference))
        .or_else(|| did_you_mean(text, keywords).map(Into::into))
        .or_else(|| site.scope.parameters.index_of(text).map(|_| format!("Param.{text}")))
        .or_else(|| functions::all().any(is_call).then(|| format!("{text}()")))
        .or_else(|| property.map(property_reference))
        .or_else(|| is_alone.then(|| format!("\"{text}\"")));
    slip(format!("{quote} is not known. A property starts with a dot, and text goes between double quotes."))
        .suggesting(meant)
}

fn unknown_function(name: &Name) -> Box<Slip> {
    let elsewhere = match name.text.to_lowercase().as_str() {
        "len" | "size" => Some("length"),
        "average" | "mean" => Some("avg"),
        "substr" | "mid" => Some("substring"),
        "concatenate" => Some("concat"),
        "isnull" | "is_null" | "isblank" => Some("is_empty"),
        "ifnull" | "nvl" => Some("coalesce"),
        "pow" => Some("power"),
        "ceiling" => Some("ceil"),
        "rand" => Some("random"),
        "to_string" | "str" => Some("to_text"),
        "to_datetime" => Some("datetime"),
        _ => None,
    };
    let meant = elsewhere.or_else(|| did_you_mean(&name.text, functions::all().map(Function::name)));
    Slip::new("unknown_function", &name.span, format!("There is no function called {}.", excerpt(&name.text)))
        .suggesting(meant)
}

fn check_arity(function: &Function, given: usize, span: &Span) -> Checked<()> {
    if function.arity().contains(&given) {
        return Ok(());
    }
    let (name, signature, example) = (function.name(), function.signature, function.example);
    let amount = if given < *function.arity().start() { "few" } else { "many" };
    let hint = if matches!(name, "min" | "max") { " To compare values, use least or greatest." } else { "" };
    let message = format!("{name} has too {amount} arguments. It is written {signature}, as in {example}.{hint}");
    Err(Slip::new("argument_count", span, message))
}
