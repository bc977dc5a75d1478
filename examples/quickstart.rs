//! The four calls from Rust, on a made-up shop: `cargo run --release --example quickstart`.

use tmlp::{
    Features, Matrix, Options, Query,
    data::synth::{Shape, Shop},
};

fn main() -> tmlp::Result<()> {
    let options = Options::from_pairs([("epochs", "10")])?;
    let shape = Shape { users: 2000, items: 720, interactions: 20_000, seed: 1 };
    let shop = Shop::new(shape, &options)?;
    let dataset = shop.dataset()?;

    let graph = tmlp::prune(&dataset, &options)?;
    println!("pruned: {} edges between {} items", graph.edge_count(), graph.item_count());

    let model = tmlp::train(&dataset, Some(&graph), &options)?;
    println!("trained: {} users, {} items", model.user_count(), model.item_count());

    // A new item is known only by its features; here, the text of item 0.
    let (name, text) = &shop.features[0];
    let new_text = Matrix::from_slice(text.row(0), text.width())?;
    let features = Features::new(name, None, new_text)?;
    let (_ids, vectors) = model.embed_items(&[&features], &options)?;
    println!("embedded: {} × {}", vectors.rows(), vectors.width());

    println!("like {}:", shop.products[0].title);
    let query = Query::vector(vectors.row(0));
    for hit in model.recommend(&query, 3)? {
        println!("  {}", shop.products[hit.row as usize].title);
    }
    Ok(())
}
