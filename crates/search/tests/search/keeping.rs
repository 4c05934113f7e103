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

/// What tantivy itself makes of the folder.
fn segments(root: &Path, history: &History) -> usize {
    let index = tantivy::Index::open_in_dir(root.join(history.id().to_string())).unwrap();
    index.searchable_segment_ids().unwrap().len()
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
    for messages in (40..=history.documents.len()).step_by(5) {
        index.catch_up(history.upto(messages).shared()).await.unwrap();
    }
    assert_eq!(history.search_in(&index, QUERY).await, expected);
    assert_eq!(history.take_reads(), history.documents.len(), "each message is indexed once");
    assert!(segments(dir.path(), &history) < 8, "segments are merged");

    let earlier = history.upto(200);
    assert_eq!(earlier.search_in(&index, QUERY).await, earlier.search(QUERY).await, "an index may be further on");
}

#[tokio::test]
async fn small_and_large_segments_merge_in_any_order_with_the_same_hits() {
    let history = History::of_rounds(1_500);
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    let steps = [40, 1_800, 4, 4, 4, 1_800, 4, 4, 1_800, 4];
    for count in 1..=steps.len() {
        index.catch_up(history.upto(steps[..count].iter().sum()).shared()).await.unwrap();
    }
    assert!(segments(dir.path(), &history) < steps.len(), "segments are merged");
    assert_eq!(history.search_in(&index, QUERY).await, expected(&history).await);
}

#[tokio::test]
async fn a_small_session_needs_no_files_and_a_few_new_messages_no_commit() {
    let history = History::of_rounds(30);
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    index.catch_up(history.upto(32).shared()).await.unwrap();
    assert!(!history.upto(32).search_in(&index, QUERY).await.is_empty());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);

    history.upto(100).search_in(&index, QUERY).await;
    assert_eq!(history.search_in(&index, QUERY).await, expected(&history).await);
    assert_eq!(segments(dir.path(), &history), 1);
}

#[tokio::test]
async fn one_long_message_is_indexed_once() {
    let history = History::default().user(&"The crate arrived. ".repeat(2_000));
    let index = TantivyIndex::in_memory();
    history.search_in(&index, "crate").await;
    history.take_reads();
    assert!(!history.search_in(&index, "crate").await.is_empty());
    assert_eq!(history.take_reads(), 0);
}

fn flip_bit(file: &Path, at: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn damage_to_any_file_changes_no_hit_and_is_mended_once() {
    let damages: [fn(&Path); 6] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, [0; 4]).unwrap(),
        |file| flip_bit(file, |_| 0),
        |file| flip_bit(file, |length| length / 2),
        |file| flip_bit(file, |length| length - 1),
    ];
    let history = History::of_rounds(12);
    let expected = expected(&history).await;
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    index.catch_up(history.shared()).await.unwrap();
    for nth in 0..files(dir.path(), &history).len() {
        for damage in damages {
            index.clear().await.unwrap();
            index.catch_up(history.shared()).await.unwrap();
            let mut files = files(dir.path(), &history);
            files.sort_by_key(|file| (file.extension().map(ToOwned::to_owned), file.clone()));
            damage(&files[nth]);
            assert_eq!(history.search_in(&index, QUERY).await, expected, "{:?}", files[nth]);
            history.take_reads();
            assert_eq!(history.search_in(&index, QUERY).await, expected);
            assert_eq!(history.take_reads(), 0);
        }
    }
}

#[tokio::test]
async fn damage_to_any_page_changes_no_hit_also_where_the_index_cannot_be_written() {
    let history = History::of_rounds(300);
    let expected = expected(&history).await;
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    index.catch_up(history.shared()).await.unwrap();
    let writer = fs::File::open(dir.path().join(history.id().to_string()).join("lock")).unwrap();
    writer.lock().unwrap();

    let mut noticed = [0, 0];
    for file in files(dir.path(), &history) {
        let whole = fs::read(&file).unwrap();
        for at in (2_000..whole.len()).step_by(4_096) {
            let mut damaged = whole.clone();
            damaged[at..].iter_mut().take(500).for_each(|byte| *byte = !*byte);
            fs::write(&file, damaged).unwrap();
            history.take_reads();
            assert_eq!(history.search_in(&index, QUERY).await, expected, "{file:?} at {at}");
            noticed[usize::from(history.take_reads() > 0)] += 1;
        }
        fs::write(&file, whole).unwrap();
    }
    assert!(noticed[0] > 0 && noticed[1] > 0, "a search checks the pages that it reads, and no others: {noticed:?}");
}

#[tokio::test]
async fn small_archives_give_the_same_hits_scanned_as_indexed() {
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    let small = |number: u128| {
        let mut history = History::of_rounds(number as usize).user("Checked, checked: rechecking the module's cases.");
        history.number = number;
        history
    };
    let archives: Vec<_> = (1..8).map(|number| small(number).shared()).collect();
    let queries = [QUERY, "check", "modules rechec", "make"].map(|text| Query::new(text, 20));
    let mut scanned = Vec::new();
    for query in &queries {
        scanned.push(index.search(&archives, query).await.unwrap());
    }
    for archive in &archives {
        // An index that is begun is written, however small.
        fs::create_dir(dir.path().join(archive.id().to_string())).unwrap();
        index.catch_up(archive.clone()).await.unwrap();
    }
    assert_eq!(segments(dir.path(), &small(1)), 1);
    for (query, scanned) in queries.iter().zip(scanned) {
        assert!(!scanned.is_empty());
        assert_eq!(index.search(&archives, query).await.unwrap(), scanned);
    }
}

#[tokio::test]
async fn a_commit_with_a_wrong_number_or_of_another_version_is_rebuilt() {
    let history = History::of_rounds(30);
    let expected = expected(&history).await;
    let changes = [(" 100\"", " 110\""), (" 100 ", " 110 "), ("\"v", "\"v9"), ("\"max_doc\": ", "\"max_doc\": 1")];
    for (right, wrong) in changes {
        let dir = tempfile::tempdir().unwrap();
        let index = TantivyIndex::open(dir.path());
        index.catch_up(history.upto(100).shared()).await.unwrap();
        let commit = dir.path().join(history.id().to_string()).join("meta.json");
        fs::write(&commit, fs::read_to_string(&commit).unwrap().replace(right, wrong)).unwrap();
        history.take_reads();
        assert_eq!(history.search_in(&index, QUERY).await, expected);
        assert_eq!(history.take_reads(), history.documents.len(), "{wrong}");
    }
}

#[tokio::test]
async fn what_a_killed_writer_left_is_not_searched_and_goes_with_the_next_commit() {
    let history = History::of_rounds(30);
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    index.catch_up(history.upto(40).shared()).await.unwrap();
    let commit = dir.path().join(history.id().to_string()).join("meta.json");
    let first = fs::read(&commit).unwrap();
    index.catch_up(history.upto(80).shared()).await.unwrap();
    let files_of_two_segments = files(dir.path(), &history).len();
    fs::write(commit, first).unwrap();

    assert_eq!(history.search_in(&index, QUERY).await, expected(&history).await);
    assert_eq!(files(dir.path(), &history).len(), files_of_two_segments);
}

#[tokio::test]
async fn an_index_in_an_earlier_format_is_replaced_by_a_search_and_erased_without_one() {
    let history = History::of_rounds(2);
    let dir = tempfile::tempdir().unwrap();
    let index = TantivyIndex::open(dir.path());
    let segment = dir.path().join(history.id().to_string()).join("v6-0-8");
    let leave_old_index = || {
        fs::create_dir(segment.parent().unwrap()).unwrap();
        fs::write(segment.with_file_name("lock"), "").unwrap();
        fs::write(&segment, "please check module 0").unwrap();
    };
    leave_old_index();
    assert_eq!(index.archives().await.unwrap(), [history.id()]);
    index.remove(history.id()).await.unwrap();
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);

    leave_old_index();
    assert_eq!(history.search_in(&index, QUERY).await, history.search(QUERY).await);
    assert!(!segment.exists());
}

#[tokio::test]
async fn the_rest_is_searched_in_memory_while_another_writes() {
    let dir = tempfile::tempdir().unwrap();
    let history = History::of_rounds(30);
    let index = TantivyIndex::open(dir.path());
    let expected = expected(&history).await;
    index.catch_up(history.upto(40).shared()).await.unwrap();
    let other = fs::File::open(dir.path().join(history.id().to_string()).join("lock")).unwrap();
    other.lock().unwrap();
    index.catch_up(history.shared()).await.unwrap();
    assert_eq!(history.search_in(&index, QUERY).await, expected);
    assert_eq!(segments(dir.path(), &history), 1);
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
    let hits = TantivyIndex::open(dir.path()).search(&archives, &Query::new("crate 777", 5)).await.unwrap();
    assert_eq!(hits[0].archive, archives[777].id());
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0, "small ones need no files");
}

#[tokio::test]
async fn removing_leaves_nothing_of_an_index_and_all_else() {
    let dir = tempfile::tempdir().unwrap();
    let mut history = History::of_rounds(10);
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
    let history = History::of_rounds(10);
    let root = dir.path().join("index");
    TantivyIndex::open(&root).catch_up(history.shared()).await.unwrap();
    for path in files(&root, &history).iter().flat_map(|file| file.ancestors().take(3)) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[tokio::test]
async fn messages_without_a_passage_are_indexed_once() {
    let blank = (0..40).fold(History::default(), |history, _| history.user(" "));
    let index = TantivyIndex::in_memory();
    assert_eq!(blank.search_in(&index, "crate arriv").await, []);
    let history = blank.user("the crate arrived");
    assert_eq!(history.search_in(&index, "crate").await.len(), 1);
    assert_eq!(history.take_reads(), history.documents.len());
}
