use std::{
    fs,
    path::{Path, PathBuf},
};

use throughline_core::{Archive, Hit, Query, RecoveryIndex};
use throughline_search::TantivyIndex;

use crate::history::History;

const QUERY: &str = "did case_12 of module 3 pass the check?";

fn files(root: &Path, history: &History) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join(history.id().to_string())).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("lock")).collect()
}

async fn expected(history: &History) -> Vec<Hit> {
    let hits = history.search(QUERY).await;
    assert!(hits.len() > 5);
    history.take_reads();
    hits
}

#[tokio::test]
async fn hits_are_the_same_however_the_index_grew() {
    let dir = tempfile::tempdir().unwrap();
    let history = History::of_rounds(120);
    let index = TantivyIndex::open(dir.path());
    let expected = expected(&history).await;
    for messages in (1..history.documents.len()).step_by(3) {
        index.catch_up(history.upto(messages).shared()).await.unwrap();
    }
    assert_eq!(history.search_in(&index, QUERY).await, expected);
    assert_eq!(history.take_reads(), history.documents.len(), "each message is indexed once");
    assert!(files(dir.path(), &history).len() < 16, "segments are merged");

    let earlier = history.upto(200);
    assert_eq!(earlier.search_in(&index, QUERY).await, earlier.search(QUERY).await, "an index may be further on");
}

#[tokio::test]
async fn small_and_large_segments_merge_in_any_order_with_the_same_hits() {
    let history = History::of_rounds(1_500);
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    let steps = [4, 1_800, 4, 4, 4, 1_800, 4, 4, 1_800, 4];
    for count in 1..=steps.len() {
        index.catch_up(history.upto(steps[..count].iter().sum()).shared()).await.unwrap();
    }
    assert!(files(dir.path(), &history).len() < steps.len(), "segments are merged");
    assert_eq!(history.search_in(&index, QUERY).await, expected(&history).await);
}

#[tokio::test]
async fn a_small_sessions_index_is_smaller_than_its_text() {
    let history = History::of_rounds(20);
    let dir = tempfile::tempdir().unwrap();
    TantivyIndex::open(dir.path()).catch_up(history.shared()).await.unwrap();
    let passages = history.documents.iter().flat_map(|document| document.passages());
    let text: usize = passages.map(|passage| passage.text.len()).sum();
    assert!(files(dir.path(), &history)[0].metadata().unwrap().len() < text as u64);
}

#[tokio::test]
async fn a_large_history_is_built_in_parts_with_the_same_hits() {
    let history = History::of_rounds(1_500);
    let stepwise = TantivyIndex::in_memory();
    for messages in (1_000..history.documents.len()).step_by(1_000) {
        stepwise.catch_up(history.upto(messages).shared()).await.unwrap();
    }
    assert_eq!(history.search_in(&stepwise, QUERY).await, expected(&history).await);
}

#[tokio::test]
async fn a_deleted_damaged_or_foreign_index_is_rebuilt_once() {
    let damages: [fn(&Path); 6] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::remove_dir_all(file.parent().unwrap().parent().unwrap()).unwrap(),
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, [0; 4]).unwrap(),
        |file| {
            let mut bytes = fs::read(file).unwrap();
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            fs::write(file, bytes).unwrap();
        },
        |file| {
            let name = file.file_name().unwrap().to_str().unwrap().replacen('v', "v9", 1);
            fs::rename(file, file.with_file_name(name)).unwrap();
        },
    ];
    let history = History::of_rounds(30);
    let expected = expected(&history).await;
    for (damage, segment) in damages.iter().flat_map(|damage| [(damage, 0), (damage, 1)]) {
        let dir = tempfile::tempdir().unwrap();
        let index = TantivyIndex::open(dir.path());
        index.catch_up(history.upto(60).shared()).await.unwrap();
        index.catch_up(history.shared()).await.unwrap();
        let mut before = files(dir.path(), &history);
        before.sort();
        damage(&before[segment]);
        assert_eq!(history.search_in(&index, QUERY).await, expected);
        history.take_reads();
        assert_eq!(history.search_in(&index, QUERY).await, expected);
        assert_eq!(history.take_reads(), 0);
        assert!(files(dir.path(), &history).len() <= 2);
    }
}

#[tokio::test]
async fn the_rest_is_searched_in_memory_while_another_writes() {
    let dir = tempfile::tempdir().unwrap();
    let history = History::of_rounds(30);
    let index = TantivyIndex::open(dir.path());
    let expected = expected(&history).await;
    index.catch_up(history.upto(10).shared()).await.unwrap();
    let other = fs::File::open(dir.path().join(history.id().to_string()).join("lock")).unwrap();
    other.lock().unwrap();
    index.catch_up(history.shared()).await.unwrap();
    assert_eq!(history.search_in(&index, QUERY).await, expected);
    assert_eq!(files(dir.path(), &history).len(), 1);
}

#[tokio::test]
async fn an_index_that_cannot_be_written_still_answers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let history = History::of_rounds(30);
    let index = TantivyIndex::open(file.path().join("index"));
    index.catch_up(history.shared()).await.unwrap();
    assert_eq!(history.search_in(&index, QUERY).await, expected(&history).await);
    index.remove(history.id()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_and_readers_agree() {
    let dir = tempfile::tempdir().unwrap();
    let history = History::of_rounds(25);
    let racer = |step: usize| {
        let index = TantivyIndex::open(dir.path());
        let history = history.clone();
        tokio::spawn(async move {
            for then in (step..=100).step_by(step).map(|messages| history.upto(messages)) {
                index.catch_up(then.shared()).await.unwrap();
                assert_eq!(then.search_in(&index, QUERY).await, then.search(QUERY).await);
            }
        })
    };
    for racer in [3, 3, 4, 5, 7, 11].map(racer) {
        racer.await.unwrap();
    }
}

#[tokio::test]
async fn a_thousand_archives_are_searched_at_once() {
    let dir = tempfile::tempdir().unwrap();
    let archive = |number: u128| {
        let mut history = History::default().user(&format!("crate {number} arrived"));
        history.number = number;
        history.shared()
    };
    let archives: Vec<_> = (0..1_100).map(archive).collect();
    for _cold_then_warm in 0..2 {
        let hits = TantivyIndex::open(dir.path()).search(&archives, &Query::new("crate 777", 5)).await.unwrap();
        assert_eq!(hits[0].archive, archives[777].id());
    }
}

#[tokio::test]
async fn removing_leaves_nothing_of_an_index_and_all_else() {
    let dir = tempfile::tempdir().unwrap();
    let mut history = History::of_rounds(2);
    let index = TantivyIndex::open(dir.path());
    fs::write(dir.path().join("notes.txt"), "mine").unwrap();
    for number in 0..3 {
        history.number = number;
        index.catch_up(history.shared()).await.unwrap();
    }
    index.remove(history.id()).await.unwrap();
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 3);
    index.clear().await.unwrap();
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn files_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let dir = tempfile::tempdir().unwrap();
    let history = History::of_rounds(2);
    let root = dir.path().join("index");
    TantivyIndex::open(&root).catch_up(history.shared()).await.unwrap();
    for path in files(&root, &history)[0].ancestors().take(3) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[tokio::test]
async fn damage_anywhere_in_a_large_segment_changes_no_hit() {
    const PLACES: usize = 12;
    let history = History::of_rounds(300);
    let expected = expected(&history).await;
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    index.catch_up(history.shared()).await.unwrap();
    let [file] = &files(dir.path(), &history)[..] else { panic!("one segment") };
    let intact = fs::read(file).unwrap();
    history.take_reads();

    let mut rebuilt = 0;
    for place in 0..=PLACES {
        let mut damaged = intact.clone();
        damaged[(intact.len() - 1) * place / PLACES] ^= 1;
        fs::write(file, damaged).unwrap();
        assert_eq!(history.search_in(&index, QUERY).await, expected);
        rebuilt += usize::from(history.take_reads() > 0);
        assert_eq!(history.search_in(&index, QUERY).await, expected);
        assert_eq!(history.take_reads(), 0, "what was built again is kept");
    }
    assert!(rebuilt > 0);
}

#[tokio::test]
async fn segments_without_a_passage_are_kept_and_merged() {
    let blank = (0..8).fold(History::default(), |history, _| history.user(" "));
    let history = blank.user("the crate arrived");
    let index = TantivyIndex::in_memory();
    for messages in 1..history.documents.len() {
        assert_eq!(history.upto(messages).search_in(&index, "crate arriv").await, []);
    }
    assert_eq!(history.search_in(&index, "crate").await.len(), 1);
    assert_eq!(history.take_reads(), history.documents.len());
}
