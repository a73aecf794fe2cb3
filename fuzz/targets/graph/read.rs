//! Reads any bytes as calls to a builder, malformed ones included. `seed.py` writes this format.

use std::collections::BTreeMap;

use keel::graph::{Access, Builder, Effect, Resource, Value};

use crate::model::{Program, Step};

const CONSTANT: u8 = 0;
const EXTERN: u8 = 1;
/// Value bytes from here up stand for values that are not defined yet.
const UNDEFINED: u8 = 240;
const MAX_DEPTH: usize = 4;

/// The bytes that are left. Past their end it reads zeros.
pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    /// The calls that a builder accepted. Panics unless it accepted just the well-formed ones, and
    /// gave the graph that those give alone.
    pub fn program(&mut self, depth: usize) -> Program {
        let mut builder = Builder::new();
        let mut program = Program {
            inputs: self.list(Self::text),
            ..Program::default()
        };
        let mut defined = 0;
        for input in &program.inputs {
            assert_eq!(builder.add_input(input), Ok(defined));
            defined += 1;
        }
        let mut externs = BTreeMap::new();
        for _ in 0..self.byte() {
            let step = match self.0.first() {
                None => break,
                Some(&CONSTANT) => self.constant(&mut builder, defined),
                Some(&EXTERN) => self.outside_ref(&mut builder, defined, &mut externs),
                Some(_) => self.node(&mut builder, defined, depth),
            };
            defined += step.as_ref().map_or(0, |step| step.results.len() as Value);
            program.steps.extend(step);
        }
        program.outputs = self.list(|reader| reader.value(defined));
        if program.outputs.iter().any(|&value| value >= defined) {
            builder.finish(&program.outputs).unwrap_err();
            program.outputs.retain(|&value| value < defined);
        }
        assert_eq!(
            builder.finish(&program.outputs),
            Ok(program.build()),
            "{program:?}"
        );
        program
    }

    fn constant(&mut self, builder: &mut Builder, defined: Value) -> Option<Step> {
        let step = self.leaf("const", "bytes");
        let added = builder.add_constant(&step.results[0], step.attributes[0].1.as_bytes());
        assert_eq!(added, Ok(defined));
        Some(step)
    }

    fn outside_ref(
        &mut self,
        builder: &mut Builder,
        defined: Value,
        externs: &mut BTreeMap<String, (Value, String)>,
    ) -> Option<Step> {
        let step = self.leaf("extern", "id");
        let (id, value_type) = (&step.attributes[0].1, &step.results[0]);
        let (value, first_type) = externs
            .entry(id.clone())
            .or_insert((defined, value_type.clone()));
        let expected = (first_type == value_type).then_some(*value);
        assert_eq!(builder.add_extern(value_type, id).ok(), expected);
        (*value == defined).then_some(step)
    }

    fn leaf(&mut self, op: &str, attribute: &str) -> Step {
        self.byte();
        Step {
            op: op.into(),
            attributes: vec![(attribute.into(), self.text())],
            results: vec![self.text()],
            ..Step::default()
        }
    }

    fn node(&mut self, builder: &mut Builder, defined: Value, depth: usize) -> Option<Step> {
        let step = Step {
            op: self.text(),
            attributes: self.list(|reader| (reader.text(), reader.text())),
            operands: self.list(|reader| reader.value(defined)),
            results: self.list(Self::text),
            regions: match depth {
                MAX_DEPTH => Vec::new(),
                _ => self.list(|reader| reader.program(depth + 1)),
            },
            effects: self.list(Self::effect),
        };
        let results = defined..defined + step.results.len() as Value;
        let expected = step.is_well_formed(defined).then_some(results);
        assert_eq!(step.add_to(builder).ok(), expected, "{step:?}");
        expected.map(|_| step)
    }

    fn effect(&mut self) -> Effect {
        let byte = self.byte();
        let position = u32::from(byte >> 3);
        Effect {
            access: [Access::Read, Access::Write][usize::from(byte & 1)],
            on: match byte >> 1 & 3 {
                0 => Resource::Global,
                1 => Resource::Result(position),
                _ => Resource::Operand(position),
            },
        }
    }

    /// Counts back from the latest value.
    fn value(&mut self, defined: Value) -> Value {
        match self.byte() {
            byte if byte < UNDEFINED && defined > 0 => defined - 1 - Value::from(byte) % defined,
            u8::MAX => Value::MAX,
            byte => defined + Value::from(byte.saturating_sub(UNDEFINED)),
        }
    }

    /// Strings of two letters, so that one is often the start of another or two joined together.
    /// The last few are long, with a character of several bytes where an excerpt might be cut.
    fn text(&mut self) -> String {
        let byte = self.byte();
        let bits = format!("{:b}", u16::from(byte) + 1);
        "\u{20ac}".repeat(usize::from(byte.saturating_sub(224))) + &bits[1..]
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.byte() % 16).map(|_| item(self)).collect()
    }

    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }
}
