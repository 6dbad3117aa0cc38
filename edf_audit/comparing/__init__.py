"""Does the choice between models survive an adequate k?"""
