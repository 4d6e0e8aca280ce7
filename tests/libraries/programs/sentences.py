"""sentence-transformers: embeddings, a search, and a cross-encoder."""
# convert: --with sentence_transformers

from common import show
from sentence_transformers import CrossEncoder, SentenceTransformer, util

texts = ["A man eats bread.", "The cat sleeps on a warm stone.", "Someone is having a meal."]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
show("array", model.encode(texts)[0, :8].tolist())
embeddings = model.encode(texts, convert_to_tensor=True, batch_size=2)
show("similarity", model.similarity(embeddings, embeddings))
show("search", [hit["corpus_id"] for hit in util.semantic_search(embeddings[:1], embeddings, top_k=3)[0]])
model.save("saved")
show("reloaded", SentenceTransformer("saved").encode(texts[1])[:8].tolist())
ranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
show("scores", ranker.predict([(texts[0], text) for text in texts[1:]]).tolist())
