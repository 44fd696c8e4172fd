"""One way of answering for each kind of question. `executor` chooses among them."""
