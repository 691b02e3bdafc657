//! `groups`: lists and manages consumer groups.

use std::time::Duration;

use anyhow::Context;
use waffo_proto::bridge::v1::*;

use super::arguments::{self, Filters};
use super::client::{Admin, Connection};
use super::consent::Consent;
use super::output::{self, say};
use super::paging;
use crate::wording;

#[derive(clap::Args)]
pub struct Groups {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List groups with their lag and failures (the default)
    List,
    /// Create a group
    Create {
        /// Up to 64 letters, digits, dots, hyphens and underscores
        name: String,
        /// Where it starts: earliest, latest, a cursor or a time
        #[arg(long, value_name = "PLACE", value_parser = arguments::place)]
        from: Start,
        #[command(flatten)]
        filters: Filters,
        /// Only events that leave their entity in this status, such as PAY_SUCCESS (repeatable)
        #[arg(long = "status", value_name = "STATUS", value_delimiter = ',')]
        statuses: Vec<String>,
        /// Also deliver history, such as what was imported
        #[arg(long)]
        include_history: bool,
        #[command(flatten)]
        policy: PolicyFlags,
    },
    /// Change a group's retries or deadline; what is not given stays as it is
    Update {
        /// The group
        name: String,
        #[command(flatten)]
        policy: PolicyFlags,
    },
    /// Hand out nothing new until it is resumed
    Pause {
        /// The group
        name: String,
    },
    /// Let a paused group go on
    Resume {
        /// The group
        name: String,
    },
    /// Deliver everything from an earlier place again, back to the group's own start at most
    Rewind {
        /// The group
        name: String,
        /// earliest, a cursor, or a time such as 2026-03-01T10:00:00Z, 2026-03-01 or 2h (ago)
        #[arg(long, value_name = "PLACE", value_parser = arguments::place)]
        to: Start,
        /// Also deliver events from before the group's start, which it has never had
        #[arg(long)]
        before_start: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Delete a group and its delivery log; events stay
    Delete {
        /// The group
        name: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args, Default)]
struct PolicyFlags {
    /// The wait before each retry, or "none" [a new group's default: 30s,1m,4m,30m,4h,8h,8h]
    #[arg(long, value_name = "WAITS", value_parser = retry_schedule)]
    retries: Option<RetrySchedule>,
    /// How long a member has to settle or extend a delivery [a new group's default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    deadline: Option<prost_types::Duration>,
}

fn duration(text: &str) -> anyhow::Result<prost_types::Duration> {
    Ok(humantime::parse_duration(text.trim())?.try_into()?)
}

fn retry_schedule(text: &str) -> anyhow::Result<RetrySchedule> {
    let waits =
        if text == "none" { Vec::new() } else { text.split(',').map(duration).collect::<Result<_, _>>()? };
    Ok(RetrySchedule { waits })
}

impl Groups {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        let groups = match self.command.unwrap_or(Command::List) {
            Command::List => list(&mut admin).await?,
            Command::Create {
                name,
                from,
                filters: Filters { accounts, kinds },
                statuses,
                include_history,
                policy,
            } => {
                let (retry_schedule, ack_deadline) = (policy.retries, policy.deadline);
                let request = CreateGroupRequest {
                    name,
                    start: Some(from),
                    accounts,
                    kinds,
                    statuses,
                    include_history,
                    retry_schedule,
                    ack_deadline,
                };
                Vec::from_iter(admin.create_group(request).await?.into_inner().group)
            }
            Command::Update { name, policy } => update(&mut admin, name, None, policy).await?,
            Command::Pause { name } => update(&mut admin, name, Some(true), PolicyFlags::default()).await?,
            Command::Resume { name } => update(&mut admin, name, Some(false), PolicyFlags::default()).await?,
            Command::Rewind { name, to, before_start, consent } => {
                let request = RewindGroupRequest { name, to: Some(to), before_start, dry_run: false };
                let preview = RewindGroupRequest { dry_run: true, ..request.clone() };
                let forecast = admin.rewind_group(preview).await?.into_inner();
                explain_rewind(&request, &forecast);
                if !consent.is_given("Rewind it?")? {
                    return if self.json { output::print_json(&forecast) } else { Ok(()) };
                }
                Vec::from_iter(admin.rewind_group(request).await?.into_inner().group)
            }
            Command::Delete { name, consent } => return delete(&mut admin, name, &consent, self.json).await,
        };
        if self.json {
            return output::print_json(&ListGroupsResponse { groups, ..Default::default() });
        }
        let header = [
            "GROUP",
            "STATE",
            "MEMBERS",
            "LAG",
            "OLDEST UNACKED",
            "FAILED",
            "EXHAUSTED",
            "ACCOUNTS",
            "KINDS",
            "STATUSES",
            "ATTEMPTS",
            "DEADLINE",
        ];
        output::print_table(header, groups.iter().cloned().map(cells), wording::NO_GROUPS)?;
        for Group { name, down_time, down_reason, .. } in
            groups.iter().filter(|group| group.down_time.is_some())
        {
            say!(
                "{name} has been down since {}: {}",
                output::time(*down_time),
                output::printable(down_reason)
            )?;
        }
        Ok(())
    }
}

fn explain_rewind(request: &RewindGroupRequest, forecast: &RewindGroupResponse) {
    eprintln!("{} will get {} again.", request.name, wording::events(forecast.replayed_events));
    let earlier = wording::events(forecast.events_before_start);
    match (forecast.events_before_start, request.before_start) {
        (0, _) => {}
        (_, true) => eprintln!("It will also get {earlier} from before its start, which it has never had."),
        (_, false) => {
            eprintln!("It stops at its own start. --before-start would add {earlier} that it has never had.")
        }
    }
}

async fn delete(admin: &mut Admin, name: String, consent: &Consent, json: bool) -> anyhow::Result<()> {
    let group = list(admin).await?.into_iter().find(|group| group.name == name);
    let group = group.with_context(|| format!("there is no group {name:?}"))?;
    eprintln!(
        "{name} will lose its place and its delivery log, with {} still to handle and {} exhausted. Members connected: {}.",
        wording::events(group.lag),
        wording::deliveries(group.exhausted),
        group.members.len()
    );
    if !consent.is_given("Delete it?")? {
        return if json { output::print_json(&group) } else { Ok(()) };
    }
    let deleted = admin.delete_group(DeleteGroupRequest { name: name.clone() }).await?;
    if json { output::print_json(deleted.get_ref()) } else { Ok(say!("Deleted {name}.")?) }
}

async fn list(admin: &mut Admin) -> anyhow::Result<Vec<Group>> {
    paging::collect_all(async |page_size, page_token| {
        let page = admin.list_groups(ListGroupsRequest { page_size, page_token }).await?.into_inner();
        Ok((page.groups, page.next_page_token))
    })
    .await
}

async fn update(
    admin: &mut Admin,
    name: String,
    paused: Option<bool>,
    policy: PolicyFlags,
) -> anyhow::Result<Vec<Group>> {
    let request =
        UpdateGroupRequest { name, paused, retry_schedule: policy.retries, ack_deadline: policy.deadline };
    Ok(Vec::from_iter(admin.update_group(request).await?.into_inner().group))
}

fn cells(group: Group) -> [String; 12] {
    let deadline =
        group.ack_deadline.and_then(|deadline| Duration::try_from(deadline).ok()).unwrap_or_default();
    let state = match group {
        Group { paused: true, .. } => "paused",
        Group { down_time: Some(_), .. } => "down",
        _ => "running",
    };
    [
        group.name,
        if group.push { format!("{state} push") } else { state.to_owned() },
        group.members.len().to_string(),
        group.lag.to_string(),
        output::time(group.oldest_unacknowledged_time),
        group.failed.to_string(),
        group.exhausted.to_string(),
        group.accounts.join(","),
        output::list_or_all(&group.kinds),
        output::list_or_all(&group.statuses),
        (group.retry_schedule.unwrap_or_default().waits.len() + 1).to_string(),
        humantime::format_duration(deadline).to_string(),
    ]
}
