//! Reads the expressions of derived and output fields.

use flowloom_model::Result;

use super::expression::{Apply, Beyond, Expression, Mapping, Table, key_order};
use super::functions::Function;
use super::scope::Reader;
use super::treatment::OnInvalid;
use super::value::{DataType, Interval, Value};
use super::xml::{Element, standard_name};

type Typed = (Expression, DataType);

fn cast((expression, own): Typed, wanted: Option<DataType>) -> Typed {
    match wanted {
        Some(wanted) if wanted != own => (Expression::Cast(Box::new(expression), wanted), wanted),
        _ => (expression, own),
    }
}

impl<'x> Reader<'x> {
    /// The expression within a field or function, as the type that it declares.
    pub fn content(&mut self, scope: usize, holder: Element<'x>) -> Result<Typed> {
        let mut expressions =
            holder.children().filter(|child| !["Value", "Interval", "ParameterField"].contains(&child.name()));
        let expression = expressions.next().ok_or_else(|| holder.error("has no expression"))?;
        let ty = DataType::of(holder)?;
        Ok(cast(self.expression(scope, expression, ty)?, ty))
    }

    pub fn output(&mut self, scope: usize, field: Element<'x>) -> Result<Typed> {
        if field.get("segmentId").is_some() {
            return Err(field.unsupported_value("segmentId"));
        }
        field.choice("rank", &[("1", ())])?;
        let ty = DataType::of(field)?;
        match field.get("feature").unwrap_or("predictedValue") {
            "predictedValue" => {
                let ty = ty.unwrap_or(DataType::Double);
                Ok((Expression::Cast(Box::new(Expression::Predicted), ty), ty))
            }
            "probability" => {
                let class = field.get("value").map(|_| self.class(field, "value")).transpose()?;
                Ok(cast((Expression::Probability(class), DataType::Double), ty))
            }
            "transformedValue" => self.content(scope, field),
            _ => Err(field.unsupported_value("feature")),
        }
    }

    /// `expected` is the type of any value in it that declares none.
    fn expression(&mut self, scope: usize, element: Element<'x>, expected: Option<DataType>) -> Result<Typed> {
        self.nested(element, |reader| match element.name() {
            "Constant" => constant(element, expected),
            "Apply" => reader.apply(scope, element),
            "MapValues" => reader.table(scope, element, expected),
            "FieldRef" | "NormDiscrete" | "NormContinuous" | "Discretize" => {
                let input = reader.field(scope, element, "field")?;
                let (mapping, ty) = mapping(element, input.ty, expected)?;
                Ok(match (mapping, ty.attribute(element, "mapMissingTo")?) {
                    (Mapping::Same, Value::Missing) => (Expression::Field(input.index), ty),
                    (mapping, for_missing) => (Expression::Mapped(input.index, mapping, for_missing), ty),
                })
            }
            _ => Err(element.unsupported()),
        })
    }

    fn apply(&mut self, scope: usize, element: Element<'x>) -> Result<Typed> {
        let name = element.need("function")?;
        if let Some(&definition) = self.functions.get(name) {
            return self.call(scope, element, definition);
        }
        let function = Function::named(standard_name(name)).ok_or_else(|| element.unsupported_value("function"))?;
        let (mut arguments, mut types) = (Vec::new(), Vec::new());
        for child in element.children() {
            // What is compared with a value takes that value's type.
            let compared =
                types.first().copied().filter(|_| matches!(function, Function::Compare(_) | Function::IsIn(_)));
            let (argument, ty) = self.expression(scope, child, compared)?;
            let mixed = compared.filter(|&first| (first == DataType::Text) != (ty == DataType::Text));
            let (argument, ty) = cast((argument, ty), mixed);
            arguments.push(argument);
            types.push(ty);
        }
        if !function.arity().contains(&arguments.len()) {
            return Err(element.error(format!("gives {name} {} arguments", arguments.len())));
        }
        let ty = function.result_type(&types);
        let apply = Apply {
            name: name.to_owned(),
            function,
            arguments,
            ty,
            on_invalid: OnInvalid::of(element)?,
            for_missing: ty.attribute(element, "mapMissingTo")?,
            default: ty.attribute(element, "defaultValue")?,
        };
        Ok((Expression::Apply(Box::new(apply)), ty))
    }

    fn call(&mut self, scope: usize, call: Element<'x>, definition: Element<'x>) -> Result<Typed> {
        if let Some(attribute) = ["mapMissingTo", "defaultValue"].into_iter().find(|name| call.get(name).is_some()) {
            return Err(call.unsupported_value(attribute));
        }
        if call.children().count() != definition.all("ParameterField").count() {
            return Err(call.error(format!("gives {} the wrong number of arguments", definition.need("name")?)));
        }
        let inner = self.open_scope(None);
        let mut arguments = Vec::new();
        for (parameter, argument) in definition.all("ParameterField").zip(call.children()) {
            let declared = DataType::of(parameter)?;
            let (argument, ty) = cast(self.expression(scope, argument, declared)?, declared);
            arguments.push((self.bind(inner, parameter.need("name")?, ty).index, argument));
        }
        let (body, ty) = self.content(inner, definition)?;
        Ok((Expression::Call(arguments, Box::new(body)), ty))
    }

    fn table(&mut self, scope: usize, element: Element<'x>, expected: Option<DataType>) -> Result<Typed> {
        element.allow(&[&["FieldColumnPair", "InlineTable"]])?;
        let cell = |row: Element<'x>, column: &str| {
            let local_name = column.rsplit(':').next();
            let cell = row.children().find(|cell| Some(cell.name()) == local_name);
            cell.map(Element::text).ok_or_else(|| row.error(format!("has no {column}")))
        };
        let output = element.need("outputColumn")?;
        let outputs: Vec<&str> =
            element.within("InlineTable", "row").map(|row| cell(row, output)).collect::<Result<_>>()?;
        let ty = DataType::of(element)?.or(expected).unwrap_or_else(|| DataType::inferred(outputs.iter().copied()));
        let mut keys = Vec::new();
        for pair in element.all("FieldColumnPair") {
            keys.push((self.field(scope, pair, "field")?, pair.need("column")?));
        }
        let mut rows = Vec::new();
        for (row, output) in element.within("InlineTable", "row").zip(outputs) {
            let key = keys.iter().map(|(slot, column)| slot.ty.read(row, cell(row, column)?));
            rows.push((key.collect::<Result<Vec<_>>>()?, ty.read(row, output)?));
        }
        rows.sort_by(|a, b| key_order(&a.0, &b.0));
        rows.dedup_by(|later, first| key_order(&first.0, &later.0).is_eq());
        let table = Table {
            slots: keys.iter().map(|(slot, _)| slot.index).collect(),
            rows,
            for_missing: ty.attribute(element, "mapMissingTo")?,
            default: ty.attribute(element, "defaultValue")?,
        };
        Ok((Expression::Table(Box::new(table)), ty))
    }
}

fn constant(element: Element, expected: Option<DataType>) -> Result<Typed> {
    let (text, declared) = (element.text(), DataType::of(element)?);
    let ty = declared.or(expected).unwrap_or_else(|| {
        if text.is_empty() || text.trim().parse::<i64>().is_ok() {
            DataType::Integer
        } else {
            DataType::inferred([text])
        }
    });
    let missing = element.get("missing") == Some("true") || text.is_empty() && declared != Some(DataType::Text);
    Ok((Expression::Constant(if missing { Value::Missing } else { ty.read(element, text)? }), ty))
}

fn mapping(element: Element, input: DataType, expected: Option<DataType>) -> Result<(Mapping, DataType)> {
    Ok(match element.name() {
        "NormDiscrete" => (Mapping::Indicator(input.read(element, element.need("value")?)?), DataType::Double),
        "NormContinuous" => {
            let point = |norm: Element| Ok([norm.need_number("orig")?, norm.need_number("norm")?]);
            let points: Vec<[f64; 2]> = element.all("LinearNorm").map(point).collect::<Result<_>>()?;
            if points.len() < 2 || !points.is_sorted_by(|a, b| a[0] < b[0]) {
                return Err(element.error("needs two or more LinearNorm points in rising order"));
            }
            let outliers =
                [("asIs", Beyond::Extend), ("asMissingValues", Beyond::Missing), ("asExtremeValues", Beyond::Level)];
            (Mapping::Line(points, element.choice("outliers", &outliers)?), DataType::Double)
        }
        "Discretize" => {
            let values = element.all("DiscretizeBin").filter_map(|bin| bin.get("binValue"));
            let ty = DataType::of(element)?.or(expected).unwrap_or_else(|| DataType::inferred(values));
            let bin = |bin: Element| {
                Ok((Interval::read(bin.child("Interval")?, input)?, ty.read(bin, bin.need("binValue")?)?))
            };
            let bins = element.all("DiscretizeBin").map(bin).collect::<Result<_>>()?;
            (Mapping::Bins(bins, ty.attribute(element, "defaultValue")?), ty)
        }
        _ => (Mapping::Same, input),
    })
}
