"""What requests and answers are made of, and the rules that they follow. Shared by every face and the client."""
