"""One way of answering for each kind of question. `answerer` chooses among them."""
