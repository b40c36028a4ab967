class Refusal(Exception):
    """A request that the merchant does not carry out. Status 200 is a business outcome."""

    def __init__(self, status, code, content):
        super().__init__(content)
        self.status, self.code, self.content = status, code, content
