//! The bridge's side of reconciling: it says what to ask, and verifies each answer itself.

use futures_util::future::try_join_all;
use waffo_proto::bridge::v1::*;

use super::call::Call;
use super::requests;
use crate::access::Scope;
use crate::clock::HOUR;
use crate::db::Sql;
use crate::error::{Error, Result};
use crate::inquiry::{Answer, INQUIRIES};
use crate::log::Admission;
use crate::reconcile::{self, Survey};

pub async fn list_questions(call: &Call, request: ListQuestionsRequest) -> Result<ListQuestionsResponse> {
    call.require(Scope::Reconcile)?;
    let account = call.active_account(&request.account)?;
    let patience = request.older_than.map_or(Ok(HOUR), |age| requests::wait("older_than", age))?;
    let (name, all_open) = (account.name.clone(), request.all_open);
    let survey = move |sql: &mut Sql| {
        Survey { account: name, now: sql.now(), patience, all_open }.page(sql, &request.page_token)
    };
    let (questions, last) = call.store().read(survey).await?;
    let allowed = questions.into_iter().filter(|question| call.grant.covers_kind(question.kind));
    let questions = allowed.map(|question| Question {
        kind: question.kind.to_owned(),
        id: question.id,
        reason: question.reason.to_owned(),
        known: question.known,
    });
    let merchant_ids = account.merchant_ids.clone();
    Ok(ListQuestionsResponse {
        questions: questions.collect(),
        next_page_token: last.unwrap_or_default(),
        merchant_ids,
    })
}

pub async fn admit_answer(call: &Call, request: AdmitAnswerRequest) -> Result<AdmitAnswerResponse> {
    call.require(Scope::Reconcile)?;
    let account = call.active_account(&request.account)?;
    let inquiry = INQUIRIES
        .get(request.kind.as_str())
        .ok_or_else(|| Error::invalid("Waffo has no inquiry for that kind"))?;
    call.search_filter(Vec::new(), vec![request.kind.clone()])?;
    let verify = move || {
        account.verify_answer(&request.body, &request.signature, |text| {
            let answer = Answer::parse(text).filter(|answer| answer.code() == Answer::SUCCESS);
            answer.map(|answer| answer.notifications(inquiry)).unwrap_or_default()
        })
    };
    let verified = tokio::task::spawn_blocking(verify).await.map_err(Error::internal)?;
    let verified = verified.map_err(|why| Error::AnswerRefused(why.explanation()))?;

    let entities = verified.len() as u32;
    let admissions = try_join_all(
        verified
            .into_iter()
            .map(|entity| reconcile::admit_answer(call.store(), &call.bridge.appender, entity)),
    )
    .await?;
    let ids = |wanted: fn(&&Admission) -> bool| {
        admissions.iter().filter(wanted).map(|admission| admission.id.to_string()).collect()
    };
    Ok(AdmitAnswerResponse {
        event_ids: ids(|admission| admission.is_new),
        history_event_ids: ids(|admission| admission.is_new && admission.is_history),
        entities,
    })
}
