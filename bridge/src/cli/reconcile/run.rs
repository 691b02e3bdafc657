//! One run of `reconcile`: rounds of questions, until the answers raise no new ones.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::ensure;
use indicatif::ProgressBar;
use serde_json::Value;
use tonic::Code;
use waffo_proto::bridge::v1::{AdmitAnswerRequest, ListQuestionsRequest};

use crate::cli::client::Admin;
use crate::cli::output::{self, printable, say};
use crate::clock::{self, DAY, Micros};
use crate::http_client::Answer as Reply;
use crate::reconcile::waffo::{Outcome, Waffo};
use crate::rules::inquiry::{self, Answer, INQUIRIES, List, Template};

/// Waffo lists three months at most.
const LIST_SPAN: Micros = 89 * DAY;
/// So many in a row mean that Waffo is down, and that the rest would only take hours to fail.
const MOST_UNDECIDED_IN_A_ROW: u32 = 5;

/// One request to make. It is built here from the schemas, never by the bridge, so that a compromised
/// bridge cannot have the private key sign anything but an inquiry.
pub struct Ask {
    pub kind: &'static str,
    pub shown_id: String,
    pub reason: String,
    template: &'static Template,
    values: BTreeMap<String, Value>,
}

impl Ask {
    pub fn new(kind: &'static str, template: &'static Template, id: String, reason: String) -> Self {
        let draft = serde_json::json!({ "eventType": INQUIRIES[kind].event_type, "result": { inquiry::id_key(template).unwrap_or_default(): id } });
        let secret = waffo_schemas::facts(draft.to_string().as_bytes()).entity_id.is_some_and(|id| id.secret);
        let shown_id = if secret {
            format!("…{}", &id[id.ceil_char_boundary(id.len().saturating_sub(4))..])
        } else {
            id.clone()
        };
        Self { kind, shown_id, reason, template, values: [("id".to_owned(), id.into())].into() }
    }
}

#[derive(Default)]
struct Tally {
    requests: usize,
    new_events: usize,
    unchanged: usize,
    not_found: usize,
    unresolved: usize,
    undecided_in_a_row: u32,
}

pub struct Run {
    admin: Admin,
    survey: ListQuestionsRequest,
    merchant_ids: Vec<String>,
    planned: HashSet<String>,
    tally: Tally,
    progress: ProgressBar,
}

impl Run {
    pub fn new(admin: Admin, survey: ListQuestionsRequest) -> Self {
        let progress = ProgressBar::new(0);
        Self {
            admin,
            survey,
            merchant_ids: Vec::new(),
            planned: HashSet::new(),
            tally: Tally::default(),
            progress,
        }
    }

    /// What the bridge wants asked, and then `supplied`, less whatever this run has planned before.
    pub async fn plan(&mut self, supplied: Vec<Ask>) -> anyhow::Result<Vec<Ask>> {
        let questions = output::collect_pages(usize::MAX, async |_, page_token| {
            let page = self
                .admin
                .list_questions(ListQuestionsRequest { page_token, ..self.survey.clone() })
                .await?
                .into_inner();
            self.merchant_ids = page.merchant_ids;
            Ok((page.questions, page.next_page_token))
        });
        let wanted = questions.await?.into_iter().filter_map(|question| {
            let (kind, inquiry) = INQUIRIES.get_key_value(question.kind.as_str())?;
            let mut ask = Ask::new(kind, &inquiry.request, question.id, question.reason);
            ask.values.extend(question.known.into_iter().map(|(name, value)| (name, value.into())));
            Some(ask)
        });
        let mut asks: Vec<Ask> = wanted.chain(supplied).collect();
        asks.retain(|ask| {
            self.planned.insert(format!(
                "{} {:?} {}",
                ask.kind,
                inquiry::id_key(ask.template),
                ask.values["id"]
            ))
        });
        Ok(asks)
    }

    pub async fn carry_out(
        mut self,
        mut waffo: Waffo,
        asks: Vec<Ask>,
        listed: Option<Range<Micros>>,
    ) -> anyhow::Result<()> {
        let outcome = self.ask_all(&mut waffo, asks, listed).await;
        self.progress.finish_and_clear();
        let Tally { requests, new_events, unchanged, not_found, unresolved, .. } = self.tally;
        say!(
            "Asked: {requests}. New events: {new_events}. Unchanged: {unchanged}. Not found: {not_found}. Unresolved: {unresolved}."
        )?;
        outcome?;
        ensure!(
            unresolved == 0,
            "some questions got no answer that the bridge could use; running again is safe"
        );
        Ok(())
    }

    async fn ask_all(
        &mut self,
        waffo: &mut Waffo,
        mut asks: Vec<Ask>,
        listed: Option<Range<Micros>>,
    ) -> anyhow::Result<()> {
        for (kind, inquiry) in INQUIRIES.iter() {
            if let (Some(list), Some(times)) = (&inquiry.list, &listed) {
                self.list(waffo, kind, list, times).await?;
            }
        }
        // An answer can name what the log lacks, such as the order of a period that it never heard of.
        loop {
            self.progress.inc_length(asks.len() as u64);
            for ask in asks {
                self.ask(waffo, ask).await?;
                self.progress.inc(1);
            }
            asks = self.plan(Vec::new()).await?;
            if asks.is_empty() {
                return Ok(());
            }
        }
    }

    async fn ask(&mut self, waffo: &mut Waffo, ask: Ask) -> anyhow::Result<()> {
        // Where the request needs a merchant id and none is known, any of the account's may be the one.
        let for_merchant = |merchant: &String| {
            let mut values = ask.values.clone();
            values.entry("merchant".to_owned()).or_insert_with(|| merchant.as_str().into());
            inquiry::fill(ask.template, &values)
        };
        let mut requests: Vec<Value> = self.merchant_ids.iter().map(for_merchant).collect();
        requests.dedup();
        let mut outcome = Outcome::NotFound;
        for request in &requests {
            outcome = waffo.ask(&INQUIRIES[ask.kind].path, request).await?;
            if !matches!(outcome, Outcome::NotFound) {
                break;
            }
        }
        match self.settle(ask.kind, &ask.shown_id, outcome).await? {
            Some(0) => self.leave_unresolved(ask.kind, &ask.shown_id, "the answer describes nothing"),
            _ => Ok(()),
        }
    }

    async fn list(
        &mut self,
        waffo: &mut Waffo,
        kind: &str,
        list: &List,
        times: &Range<Micros>,
    ) -> anyhow::Result<()> {
        for merchant in self.merchant_ids.clone() {
            for start in times.clone().step_by(LIST_SPAN as usize) {
                let [start, end] = [start, times.end.min(start + LIST_SPAN)].map(clock::to_rfc3339);
                let (mut page, mut pages) = (0, 1);
                while page < pages {
                    page += 1;
                    let values = [
                        ("merchant", merchant.as_str().into()),
                        ("start", start.as_str().into()),
                        ("end", end.as_str().into()),
                        ("page", page.into()),
                    ];
                    let request = inquiry::fill(
                        &list.request,
                        &values.map(|(name, value)| (name.to_owned(), value)).into(),
                    );
                    let outcome = waffo.ask(&list.path, &request).await?;
                    let count = match &outcome {
                        Outcome::Answered(reply) => page_count(reply, list),
                        _ => None,
                    };
                    let subject = format!("list from {start}, page {page}");
                    match (self.settle(kind, &subject, outcome).await?, count) {
                        (Some(_), Some(count)) => pages = count,
                        (Some(1..), None) => {
                            self.leave_unresolved(
                                kind,
                                &subject,
                                "the answer does not say how many pages there are",
                            )?;
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Counts and reports an outcome. Returns how many entities it described, if the bridge accepted it.
    async fn settle(&mut self, kind: &str, subject: &str, outcome: Outcome) -> anyhow::Result<Option<u32>> {
        let tally = &mut self.tally;
        tally.requests += 1;
        tally.undecided_in_a_row =
            if matches!(outcome, Outcome::Undecided(_)) { tally.undecided_in_a_row + 1 } else { 0 };
        let trouble = match outcome {
            Outcome::Answered(reply) => return self.admit(kind, subject, reply).await,
            Outcome::NotFound => {
                tally.not_found += 1;
                return self.report(kind, subject, "Waffo does not know it").map(|()| None);
            }
            Outcome::Unsigned => "the answer was unsigned, so it was not admitted".to_owned(),
            Outcome::Undecided(why) => format!("no definite answer yet ({why}); ask again later"),
            Outcome::Refused(why) => format!("Waffo refused the question ({why})"),
        };
        self.leave_unresolved(kind, subject, &trouble)?;
        ensure!(
            self.tally.undecided_in_a_row < MOST_UNDECIDED_IN_A_ROW,
            "Waffo keeps giving no definite answer; try again later"
        );
        Ok(None)
    }

    async fn admit(&mut self, kind: &str, subject: &str, reply: Reply) -> anyhow::Result<Option<u32>> {
        let request = AdmitAnswerRequest {
            account: self.survey.account.clone(),
            kind: kind.to_owned(),
            body: reply.body,
            signature: reply.signature,
        };
        let admitted = match self.admin.admit_answer(request).await {
            Err(refusal) if refusal.code() == Code::FailedPrecondition => {
                return self.leave_unresolved(kind, subject, refusal.message()).map(|()| None);
            }
            response => response?.into_inner(),
        };
        self.tally.new_events += admitted.event_ids.len();
        self.tally.unchanged += (admitted.entities as usize).saturating_sub(admitted.event_ids.len());
        for id in &admitted.event_ids {
            self.report(kind, subject, &format!("new event {id}"))?;
        }
        Ok(Some(admitted.entities))
    }

    fn leave_unresolved(&mut self, kind: &str, subject: &str, why: &str) -> anyhow::Result<()> {
        self.tally.unresolved += 1;
        self.report(kind, subject, why)
    }

    fn report(&self, kind: &str, subject: &str, news: &str) -> anyhow::Result<()> {
        Ok(self.progress.suspend(|| say!("{}", printable(&format!("{kind} {subject}: {news}"))))?)
    }
}

fn page_count(reply: &Reply, list: &List) -> Option<u32> {
    let text = encoding_rs::UTF_8.decode(&reply.body).0;
    Answer::parse(&text)?.member(&list.pages)?.get().trim_matches('"').parse().ok()
}
