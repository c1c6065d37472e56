export default ({ data }) => {
  document.cookie = data + (location.protocol === "https:" ? "; Secure" : "");
};
