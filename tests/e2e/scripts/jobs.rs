//! `vicky.schedule` through crashes, outages, `/forget` and several nodes.

use crate::prelude::*;

const SCRIPT: &str = "vicky.job('say', async (text) => {
        await vicky.send('group:300', text);
        if (text == 'stuck' && (await vicky.kv.incr('runs')) == 1) await vicky.sleep(25_000);
        if (text == 'stuck') await vicky.send('group:300', 'free');
    });
    vicky.command({ name: 'in', async execute({ conversationId, userId }, given) {
        const [seconds, text] = given.split(' ');
        await vicky.schedule('say', Date.now() + seconds * 1000, text, { conversationId, userId });
        return 'ok';
    } });
    vicky.command({ name: 'runs', execute: async () => `runs: ${await vicky.kv.get('runs')}` })";

#[tokio::test]
async fn a_job_that_a_crash_cuts_short_runs_again_and_repeats_no_message() {
    let settings = json!({ "limits": { "enabled": false } });
    let mut world = World::start(settings, &[("scripts/a.js", SCRIPT)]).await;
    world.member().says("/in 1 stuck").hears("ok").await.hears("stuck").await;
    world.member().polls("/runs", "runs: 1").await;
    world.restart(Signal::KILL).await;
    // The crash may have come before the last answer was recorded as sent.
    let mut next = world.member().answer().await;
    if next == "runs: 1" {
        next = world.member().answer().await;
    }
    assert_eq!(next, "free");
}

#[tokio::test]
async fn a_job_that_goes_on_where_it_was_loses_no_message() {
    let script = "vicky.job('all', async () => {
            for (let next = (await vicky.kv.get('next')) ?? 1; next <= 3; next++) {
                await vicky.send('group:300', `item ${next}`);
                await vicky.kv.set('next', next + 1);
                if (next == 1) console.log('resting'), await vicky.sleep(25_000);
            }
        });
        vicky.command({ name: 'go', execute: () => void vicky.schedule('all', Date.now()) })";
    let mut world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    world.member().says("/go").hears("item 1").await;
    world.log().shows("resting").await;
    world.restart(Signal::TERM).await;
    world.member().hears("item 2").await.hears("item 3").await;
}

#[tokio::test]
async fn a_job_waits_for_its_platform() {
    let script = "vicky.job('ask', async () => vicky.send('group:300', (await vicky.onebot('get_login_info')).nickname));
        vicky.command({ name: 'go', execute: () => vicky.schedule('ask', Date.now() + 2000).then(() => 'ok') });
        const permissions = { onebot: ['get_login_info'] }";
    let world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    world.member().says("/go").hears("ok").await;
    world.peer.state.lock().refuses_all = true;
    world.peer.hang_up();
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    world.peer.accept_connections_again().await;
    world.member().hears("Vicky").await;
}

#[tokio::test]
async fn a_job_is_forgotten_with_its_owner() {
    let world = World::start(json!({}), &[("scripts/a.js", SCRIPT)]).await;
    world.member().says("/in 5 private").hears("ok").await;
    world.admin().says("/in 6 public").hears("ok").await;
    world.member().says("/forget all").answer().await;
    world.member().hears("public").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn one_of_several_nodes_runs_each_job() {
    let script = "vicky.job('count', () => vicky.kv.incr('count'));
        vicky.job('tell', async () => vicky.send('group:300', await vicky.kv.get('count')));
        // Each node adds jobs for the same moment, so all of them wake for it.
        export async function onLoad() {
            const node = await vicky.kv.incr('nodes');
            if (node == 1) await vicky.kv.set('due', Date.now() + 8000);
            let due;
            while (!(due = await vicky.kv.get('due'))) await vicky.sleep(10);
            for (let i = 0; i < 10; i++) await vicky.schedule('count', due);
            if (node == 3) await vicky.schedule('tell', Math.max(due, Date.now()) + 3000);
        }";
    let cluster = Cluster::start(3, json!({}), &[("scripts/a.js", script)]).await;
    cluster.world.member().hears("30").await.says("/whoami").hears_about("20002").await;
}
