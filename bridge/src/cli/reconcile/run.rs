//! One run of `reconcile`: rounds of questions, until the answers raise no new ones.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::ensure;
use indicatif::ProgressBar;
use tonic::Code;
use waffo_proto::bridge::v1::{AdmitAnswerRequest, ListQuestionsRequest};

use super::ask::{EntityInquiry, InquiryKey, ListInquiry};
use super::waffo::{InquiryOutcome, Waffo};
use crate::cli::client::Admin;
use crate::cli::output::{printable, say};
use crate::cli::paging;
use crate::clock::Time;
use crate::http_client::Reply;
use crate::inquiry::{Answer, INQUIRIES, List};

/// So many in a row mean that Waffo is down, and that the rest would only take hours to fail.
const MOST_UNDECIDED_IN_A_ROW: u32 = 5;

#[derive(Default)]
struct Tally {
    requests: usize,
    new_events: usize,
    history: usize,
    unchanged: usize,
    not_found: usize,
    unresolved: usize,
    undecided_in_a_row: u32,
}

pub struct Run {
    admin: Admin,
    survey: ListQuestionsRequest,
    merchant_ids: Vec<String>,
    planned: HashSet<InquiryKey>,
    tally: Tally,
    progress: ProgressBar,
}

impl Run {
    pub fn new(admin: Admin, survey: ListQuestionsRequest) -> Self {
        Self {
            admin,
            survey,
            merchant_ids: Vec::new(),
            planned: HashSet::new(),
            tally: Tally::default(),
            progress: ProgressBar::new(0),
        }
    }

    /// What the bridge wants asked, and then `supplied`, less whatever this run has planned before.
    pub async fn plan(&mut self, supplied: Vec<EntityInquiry>) -> anyhow::Result<Vec<EntityInquiry>> {
        let questions = paging::collect_all(async |_, page_token| {
            let request = ListQuestionsRequest { page_token, ..self.survey.clone() };
            let page = self.admin.list_questions(request).await?.into_inner();
            self.merchant_ids = page.merchant_ids;
            Ok((page.questions, page.next_page_token))
        });
        let wanted = questions.await?.into_iter().filter_map(EntityInquiry::from_question);
        Ok(wanted.chain(supplied).filter(|ask| self.planned.insert(ask.key())).collect())
    }

    pub async fn carry_out(
        mut self,
        mut waffo: Waffo,
        inquiries: Vec<EntityInquiry>,
        listed: Option<Range<Time>>,
    ) -> anyhow::Result<()> {
        let outcome = self.ask_all(&mut waffo, inquiries, listed).await;
        self.progress.finish_and_clear();
        let Tally { requests, new_events, unchanged, not_found, unresolved, .. } = self.tally;
        say!(
            "Asked: {requests}. New events: {new_events}. Unchanged: {unchanged}. Not found: {not_found}. Unresolved: {unresolved}."
        )?;
        if self.tally.history > 0 {
            say!("History among the new events, from before `adopted_at`: {}.", self.tally.history)?;
        }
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
        mut inquiries: Vec<EntityInquiry>,
        listed: Option<Range<Time>>,
    ) -> anyhow::Result<()> {
        if let Some(times) = listed {
            for listing in ListInquiry::covering(&times, &self.merchant_ids) {
                self.list(waffo, &listing).await?;
            }
        }
        // An answer can name what the log lacks, such as the order of a period that it never heard of.
        loop {
            self.progress.inc_length(inquiries.len() as u64);
            for ask in inquiries {
                self.ask(waffo, ask).await?;
                self.progress.inc(1);
            }
            inquiries = self.plan(Vec::new()).await?;
            if inquiries.is_empty() {
                return Ok(());
            }
        }
    }

    async fn ask(&mut self, waffo: &mut Waffo, ask: EntityInquiry) -> anyhow::Result<()> {
        let mut outcome = InquiryOutcome::NotFound;
        for request in ask.requests(&self.merchant_ids) {
            outcome = waffo.ask(INQUIRIES[ask.kind].path, &request).await?;
            if !matches!(outcome, InquiryOutcome::NotFound) {
                break;
            }
        }
        let id = ask.shown_id();
        match self.settle(ask.kind, &id, outcome).await? {
            Some(0) => self.leave_unresolved(ask.kind, &id, "the answer describes nothing"),
            _ => Ok(()),
        }
    }

    async fn list(&mut self, waffo: &mut Waffo, listing: &ListInquiry) -> anyhow::Result<()> {
        let (mut page, mut pages) = (0, 1);
        while page < pages {
            page += 1;
            let outcome = waffo.ask(listing.list.path, &listing.request(page)).await?;
            let count = match &outcome {
                InquiryOutcome::Answered(reply) => page_count(reply, listing.list),
                _ => None,
            };
            let subject = format!("list from {}, page {page}", listing.start);
            match (self.settle(listing.kind, &subject, outcome).await?, count) {
                // Only an answer that the bridge has verified is believed.
                (Some(_), Some(count)) => pages = count,
                (Some(1..), None) => {
                    let why = "the answer does not say how many pages there are";
                    self.leave_unresolved(listing.kind, &subject, why)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Counts and reports an outcome. Returns how many entities it described, if the bridge accepted it.
    async fn settle(
        &mut self,
        kind: &str,
        subject: &str,
        outcome: InquiryOutcome,
    ) -> anyhow::Result<Option<u32>> {
        let tally = &mut self.tally;
        tally.requests += 1;
        tally.undecided_in_a_row =
            if matches!(outcome, InquiryOutcome::Undecided(_)) { tally.undecided_in_a_row + 1 } else { 0 };
        let trouble = match outcome {
            InquiryOutcome::Answered(reply) => return self.admit(kind, subject, reply).await,
            InquiryOutcome::NotFound => {
                tally.not_found += 1;
                return self.report(kind, subject, "Waffo does not know it").map(|()| None);
            }
            InquiryOutcome::Unsigned => "the answer was unsigned, so it was not admitted".to_owned(),
            InquiryOutcome::Undecided(why) => format!("no definite answer yet ({why}); ask again later"),
            InquiryOutcome::Refused(why) => format!("Waffo refused the question ({why})"),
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
            let is_history = admitted.history_event_ids.contains(id);
            self.tally.history += usize::from(is_history);
            self.report(
                kind,
                subject,
                &format!("new event {id}{}", if is_history { ", as history" } else { "" }),
            )?;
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
    Answer::parse(&text)?.member(list.pages)?.get().trim_matches('"').parse().ok()
}
