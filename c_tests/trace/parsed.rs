//! Finds events in a trace.

use serde_json::Value;

pub struct Trace(pub Value);

impl Trace {
    pub fn events(&self) -> &[Value] {
        self.0["traceEvents"].as_array().unwrap()
    }

    /// In the order in which they began.
    pub fn of(&self, category: &str) -> Vec<&Value> {
        let all = self.events().iter();
        let mut found: Vec<_> = all.filter(|event| event["cat"] == category).collect();
        found.sort_by(|a, b| number(a, "ts").total_cmp(&number(b, "ts")));
        found
    }

    pub fn names(&self, category: &str) -> Vec<&str> {
        let found = self.of(category).into_iter();
        found.map(|event| event["name"].as_str().unwrap()).collect()
    }

    pub fn thread_of(&self, event: &Value) -> &str {
        let is_it = |it: &&Value| it["name"] == "thread_name" && it["tid"] == event["tid"];
        let named = self.events().iter().find(is_it).unwrap();
        named["args"]["name"].as_str().unwrap()
    }

    pub fn dropped(&self) -> usize {
        number(&self.0["otherData"], "dropped_events") as usize
    }
}

pub fn number(event: &Value, key: &str) -> f64 {
    event[key].as_f64().unwrap()
}
