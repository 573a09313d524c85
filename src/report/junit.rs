//! Verdicts as JUnit's XML, which CI systems show as tests. A failure is a `failure`, and an unknown an `error`.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::wording::{printable, printable_lines};
use crate::sys::secret::redact;

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

/// Its message and text are shown unless it passes.
pub struct Case {
    pub name: String,
    pub verdict: Verdict,
    pub message: String,
    pub text: String,
}

impl Suite {
    pub fn xml(&self) -> io::Result<Vec<u8>> {
        let count = |verdict| self.cases.iter().filter(|case| case.verdict == verdict).count().to_string();
        let (name, tests) = (printable(&self.name), self.cases.len().to_string());
        let (failures, errors) = (count(Verdict::Fail), count(Verdict::Unknown));
        let totals = [("name", &*name), ("tests", &tests), ("failures", &failures), ("errors", &errors)];
        let class = format!("epumgmt.{name}");
        let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        writer.create_element("testsuites").with_attributes(totals).write_inner_content(|writer| {
            let cases = |writer: &mut _| self.cases.iter().try_for_each(|case| case.write(&class, writer));
            writer.create_element("testsuite").with_attributes(totals).write_inner_content(cases).map(drop)
        })?;
        Ok([writer.into_inner(), b"\n".into()].concat())
    }
}

impl Case {
    fn write(&self, class: &str, writer: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let element =
            writer.create_element("testcase").with_attributes([("classname", class), ("name", &printable(&self.name))]);
        let kind = match self.verdict {
            Verdict::Pass => return element.write_empty().map(drop),
            Verdict::Fail => "failure",
            Verdict::Unknown => "error",
        };
        // GitLab shows only the text, so that has the message too.
        let (message, text) = (printable(&redact(&self.message)), redact(&format!("{}\n{}", self.message, self.text)));
        let problem = |writer: &mut Writer<Vec<u8>>| {
            let element = writer.create_element(kind).with_attribute(("message", message.as_str()));
            element.write_text_content(BytesText::new(printable_lines(&text).trim_end())).map(drop)
        };
        element.write_inner_content(problem).map(drop)
    }
}
